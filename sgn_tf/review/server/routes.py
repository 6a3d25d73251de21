"""What the server answers. All of it lies under an address that begins with the token."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes

from flask import Blueprint, Response, abort, request, send_file

from sgn_tf._util.commands import command_line
from sgn_tf._util.errors import SgnError, require
from sgn_tf._util.progress import log
from sgn_tf.data.warnings import recorded_warnings
from sgn_tf.kinds.images.pixels import SUFFIXES
from sgn_tf.review.corrections import write_copy
from sgn_tf.review.decisions import Decision, with_earlier
from sgn_tf.review.page.contents import copy_name
from sgn_tf.review.page.document import StoredPage
from sgn_tf.review.progress import Progress
from sgn_tf.review.record import AuditRecord
from sgn_tf.review.server.learner import Learner
from sgn_tf.review.server.ledger import Ledger, Overtaken
from sgn_tf.runs.directory import RunDirectory


def review_routes(run: RunDirectory, output: Path | None, overwrite: bool) -> Blueprint:
    """`output` is the corrected copy, which otherwise goes beside the saved decisions."""
    record, path = AuditRecord.read(run), run.audit / "review.html"
    page = StoredPage(path) if path.is_file() else None
    require(
        page and page.is_current and page.audit["id"] == record.audit_id,
        f"{run.audit} holds no review page of this release. To write one, add --decisions with "
        f"any file of yours, and run: {command_line('audit', '--run-dir', run.path)}",
    )
    assert page
    html, rows = page.served(), page.audit["rows"]["row"]
    ledger = Ledger(run, record)
    places = {rows[place]: place for place in page.audit["lists"]["labels"]}
    learner = Learner(Progress.open(run), ledger, places)
    copy_path, copying = output or run.saved.with_name(copy_name(record)), threading.Lock()
    routes = Blueprint("review", __name__)

    def news(since: int) -> dict[str, Any]:
        found = ledger.since(since)
        learner.catch_up()
        return found | {"learned": learner.latest.version}

    @routes.get("/")
    def document() -> Response:
        return Response(html, mimetype="text/html")

    @routes.get("/decisions")
    def decisions() -> dict[str, Any]:
        return news(request.args.get("since", -1, int))

    @routes.post("/decisions")
    def decide() -> tuple[dict[str, Any], int]:
        match request.get_json():
            case {"since": int(since), "changes": changes}:
                try:
                    ledger.change(since, changes)
                except Overtaken as error:
                    return news(since) | {"error": str(error)}, 409
                return news(since), 200
        raise SgnError("The request needs 'since' and 'changes'.")

    @routes.get("/lessons")
    def lessons() -> Response:
        return Response(learner.latest.text, mimetype="application/json")

    @routes.get("/nearest/<int:row>")
    def nearest(row: int) -> dict[str, Any]:
        return {"rows": learner.nearest(row)}

    @routes.get("/pictures/<int:place>")
    def picture(place: int) -> Response:
        file = _picture_file(page, path, place) if place < len(rows) else None
        if not (file and file.suffix.lower() in SUFFIXES and file.is_file()):
            abort(404)
        return send_file(file, download_name=f"{place}{file.suffix}", etag=False)

    @routes.post("/copy")
    def copy() -> dict[str, Any]:
        with copying:
            return _write_copy(run, record, ledger.decided()[1], copy_path, overwrite)

    @routes.errorhandler(SgnError)
    @routes.errorhandler(OSError)
    def refusal(error: Exception) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 400 if isinstance(error, SgnError) else 500

    return routes


def _picture_file(page: StoredPage, path: Path, place: int) -> Path | None:
    """The file that the offline page would show. A request names only the row's place."""
    rows, address, name = page.audit["rows"], page.larger_picture(place), ""
    if not address or address.startswith("data:"):
        part = "test" if rows["verdict"][place] == "test" else "audited"
        address, name = page.audit["imageRoots"][part], rows["id"][place]
    if not address:
        return None
    way = os.fsdecode(unquote_to_bytes(address.removeprefix("file:///")))
    return Path(path.parent.resolve(), way, name)


def _write_copy(
    run: RunDirectory,
    record: AuditRecord,
    decided: Mapping[int, Decision],
    path: Path,
    overwrite: bool,
) -> dict[str, Any]:
    require(
        AuditRecord.read(run).audit_id == record.audit_id,
        "The run has been audited again with other rows. Start sgn review again.",
    )
    earlier = with_earlier({}, record)
    made = {row: one for row, one in decided.items() if one != earlier.get(row)}
    with recorded_warnings() as warnings:
        kept, relabelled, dropped, next_step = write_copy(run, made, path, overwrite)
    counts = f"{relabelled:,} relabelled, {dropped:,} dropped, {kept:,} kept."
    log.info(f"Wrote {path}: {counts}\n{next_step}")
    return {"output": str(path), "counts": counts, "nextStep": next_step, "warnings": warnings}
