"""The server behind `sgn review`."""
