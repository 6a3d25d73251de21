"""What a person does with an audit: decisions, the spot check, the next rows, corrected copies."""
