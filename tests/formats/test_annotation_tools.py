"""What a tool rejected is no label, its records are no features, and a copy stays valid in it."""

import json

import pandas as pd
import pytest

from sgn_tf import SgnError
from sgn_tf.formats.base import DROP
from sgn_tf.formats.loading import read_dataset
from sgn_tf.formats.sources import read_unlabelled
from sgn_tf.runs.reading import Reading
from tests.formats import samples
from tests.formats.samples import (
    CLASSES,
    LABELS,
    TEXTS,
    annotation,
    corrected,
    json_lines,
    labels,
    load,
    write,
)


def prodigy(row, text, label):
    answer = "reject" if row == 0 else "accept"
    own = {"_input_hash": row * 977, "_task_hash": -row, "_timestamp": 1.7e9 + row % 5}
    return {"text": text, "label": label, "answer": answer, "_annotator_id": "ann", **own}


def prodigy_choice(row, text, label):
    task = prodigy(row, text, "Which animal?") | {"options": [{"id": k} for k in CLASSES]}
    return task | {"accept": [label], "answer": "ignore" if row == 0 else "accept"}


def doccano(row, text, label):
    return {"id": row, "text": text, "label": [label][:row], "Comments": ["hard"] * (row % 2)}


def early_doccano(row, text, label):
    votes = [{"label": label, "user": user} for user in (1, 2)][:row]
    return {"id": row, "text": text, "annotations": votes, "annotation_approver": row % 2}


def ground_truth(row, text, label):
    record = {"job-name": "labeling-job/pets", "confidence": row % 5 / 5, "human-annotated": "yes"}
    if row == 0:
        return {"source": text, "pets-metadata": record | {"failure-reason": "expired"}}
    return {"source": text, "pets": row % 3, "pets-metadata": record | {"class-name": label}}


def mturk(row, text, label):
    status = "Rejected" if row == 0 else "Approved"
    own = {"HITId": f"H{row}", "WorkerId": "AB"[row % 2], "AssignmentStatus": status}
    answers = {"Answer.pet.label": label, "Answer.comment": f"looks like a {label} to me, {row}"}
    return own | {"WorkTimeInSeconds": row % 5, "Input.text": text, **answers, "Reject": ""}


def mturk_form(row, text, label):
    own = {key: cell for key, cell in mturk(row, text, label).items() if "Answer" not in key}
    return own | {"Answer.taskAnswers": json.dumps([{"pet": {k: k == label for k in CLASSES}}])}


def toloka(row, text, label):
    status = "REJECTED" if row == 0 else "APPROVED"
    own = {"GOLDEN:pet": "", "ASSIGNMENT:worker_id": "AB"[row % 2], "ASSIGNMENT:status": status}
    return {"INPUT:text": text, "OUTPUT:pet": label, **own}


def labelbox(row, text, label):
    answer = {"name": "Pet", "value": "pet", "radio_answer": {"name": label, "value": label}}
    remark = {"name": "Why", "value": "why", "text_answer": {"content": f"a {label}"}}
    given = {
        "label_details": {"created_by": "ann@example.org"},
        "annotations": {"objects": [], "classifications": [answer, remark]},
    }
    details = {"workflow_status": "DONE" if row else "IN_REWORK", "priority": row % 5}
    return {
        "data_row": {"id": f"c{row}", "global_key": f"key {row % 5}", "row_data": text},
        "media_attributes": {"mime_type": "text/plain"},
        "projects": {"cl7": {"name": "Pets", "labels": [given], "project_details": details}},
    }


def labelbox_json(row, text, label):
    answer = {"title": "Pet", "value": "pet", "answer": {"title": label, "value": label}}
    given = {"objects": [], "classifications": [answer] * bool(row), "relationships": []}
    return labelbox_csv(row, text, label) | {"Label": given, "Skipped": not row}


def labelbox_csv(row, text, label):
    answer = json.dumps({"pet": label}) if row else "Skip"
    own = {"Created By": "AB"[row % 2], "Seconds to Label": row % 5}
    return {"ID": f"c{row}", "Labeled Data": text, "Label": answer, **own}


def argilla(row, text, label):
    statuses = ["submitted" if row else "discarded", "draft"]
    responses = {"pet.responses": [label, "owl"], "pet.responses.users": ["u", "v"]}
    return {
        "id": row,
        "status": "ab"[row % 2],
        "text": text,
        **responses,
        "pet.responses.status": statuses,
    }


def argilla_nested(row, text, label):
    return {
        "id": f"r{row}",
        "fields": {"text": text},
        "metadata": {},
        "suggestions": {"pet": {"value": CLASSES[row // 4], "score": row % 5 / 5, "agent": "m"}},
        "responses": {"pet": [{"value": label, "user_id": "u"}]} if row else {},
        "_server_id": f"s{row}",
    }


def records(tool):
    return [tool(*line) for line in zip(range(12), TEXTS, LABELS, strict=True)]


def saved(folder, lines, suffix=".jsonl"):
    text = pd.DataFrame(lines).to_csv(index=False) if suffix == ".csv" else json_lines(lines)
    return write(folder / f"export{suffix}", text)


def read_back(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


AS_JSON = (prodigy, prodigy_choice, doccano, early_doccano, ground_truth, argilla)
AS_JSON += (argilla_nested, labelbox, labelbox_json)
EXPORTS = [(tool, ".jsonl") for tool in AS_JSON]
EXPORTS += [(tool, ".csv") for tool in (mturk, mturk_form, toloka, labelbox_csv, argilla)]


@pytest.mark.parametrize(("tool", "suffix"), EXPORTS)
def test_an_export_and_its_copy(tmp_path, tool, suffix):
    export = saved(tmp_path, records(tool), suffix)
    for data in (load(export, test_data=export), load(pd.DataFrame(records(tool)))):
        assert list(data.train.inputs.frame.to_dict("list").values()) == [TEXTS[1:]]
        assert (labels(data), data.unlabelled.rows.tolist()) == (LABELS[1:], [0])
    assert len(read_unlabelled(export).inputs) == 12
    copy, options = corrected(export, f"copy{suffix}", {0: 1, 1: 3, 2: DROP}, ["owl"])
    assert labels(load(copy, **options)) == ["dog", "owl", *LABELS[3:]]
    if suffix == ".csv":
        assert (
            copy.read_text("utf-8").splitlines()[3:] == export.read_text("utf-8").splitlines()[4:]
        )
    else:
        lines, before = read_back(copy), records(tool)
        assert lines[2:] == before[3:]
        assert {k: type(v) for k, v in lines[1].items()} == {
            k: type(v) for k, v in before[1].items()
        }


def test_an_earlier_run_keeps_what_it_read(tmp_path):
    earlier = Reading(literal=True, tools=[], class_names=CLASSES)
    export = saved(tmp_path, records(prodigy))
    assert labels(read_dataset(export, reading=earlier, validation_fraction=0)) == LABELS


def test_rejected_work_is_no_vote_but_stays_in_the_copy(tmp_path):
    spam = {"Answer.pet.label": "dog", "AssignmentStatus": "Submitted", "Reject": "Too fast"}
    lines = [line | spam | {"WorkerId": who} for line in records(mturk)[1:] for who in "XY"]
    export = saved(tmp_path, lines + records(mturk)[1:], ".csv")
    assert labels(data := load(export)) == LABELS[1:] and {len(v) for v in data.train.votes} == {1}
    copy = pd.read_csv(corrected(export, "copy.csv", {0: 0})[0])
    assert copy.query("HITId == 'H1'")[["WorkerId", "Answer.pet.label"]].to_numpy().tolist() == [
        ["B", "cat"]
    ]
    assert copy.query("HITId == 'H2'")["Answer.pet.label"].tolist() == ["dog", "dog", "ёж"]


def test_argillas_header_may_be_in_capitals(tmp_path):
    lines = pd.DataFrame(records(argilla)).rename(columns=str.upper)
    assert labels(load(saved(tmp_path, lines, ".csv"))) == LABELS[1:]


def test_a_question_is_chosen_by_its_name(tmp_path):
    lines = records(argilla_nested)
    for line in lines:
        line["responses"]["size"] = [{"value": len(line["id"]), "user_id": "u"}]
    with pytest.raises(SgnError, match=r"'size', 'pet'.*--label-column"):
        load(export := saved(tmp_path, lines))
    data = load(export, label_column="pet")
    assert (labels(data), list(data.train.inputs.frame)) == (LABELS[1:], ["fields.text"])


@pytest.mark.parametrize("tool", [labelbox, labelbox_json])
def test_labelboxs_images_are_found_by_the_names_that_they_had(tmp_path, tool):
    samples.write_pictures(tmp_path / "pictures")
    lines = [tool(row, f"https://example.org/a%2F{row}f?key=1", k) for row, k in enumerate(LABELS)]
    for line, name in zip(lines, samples.NAMES, strict=True):
        line.get("data_row", line)["external_id" if tool is labelbox else "External ID"] = name
    assert samples.shades(load(saved(tmp_path, lines)).train) == list(range(1, 12))


def test_a_known_answer_outranks_the_votes(tmp_path):
    lines = records(toloka)[1:]
    lines[0]["GOLDEN:pet"] = "cat"
    data = load(export := saved(tmp_path, lines, ".csv"))
    assert (labels(data)[:2], data.train.verified[:2].tolist()) == (["cat", "ёж"], [True, False])
    assert labels(load(corrected(export, "copy.csv", {0: 2})[0]))[0] == "ёж"


def test_one_question_in_prodigy_has_two_classes(tmp_path):
    export = saved(tmp_path, [line | {"label": "PET"} for line in records(prodigy)])
    assert labels(load(export)) == ["not PET"] + ["PET"] * 11
    other = load(export).class_names.index("not PET")
    line = read_back(corrected(export, "copy.jsonl", {1: other})[0])[1]
    assert (line["label"], line["answer"]) == ("PET", "reject")


@pytest.mark.parametrize(
    ("tool", "change", "suffix"),
    [
        (prodigy, {"_input_hash": 977}, ".jsonl"),
        (prodigy_choice, {"accept": ["ёж", "dog"]}, ".jsonl"),
        (doccano, {"label": "dog#ёж"}, ".csv"),
    ],
)
def test_several_classes_are_refused(tmp_path, tool, change, suffix):
    lines = records(tool)
    lines[2] |= change
    with pytest.raises(SgnError, match=r"several choices \(dog, ёж\)"):
        load(saved(tmp_path, lines, suffix))


def text_tasks(**data):
    pairs = zip(samples.tasks(), TEXTS, strict=True)
    return [task | {"data": {"text": text, **data}} for task, text in pairs]


def test_ground_truth_counts_only_where_a_tasks_annotations_differ_in_it(tmp_path):
    tasks = text_tasks()
    for row, others in ((0, False), (3, True)):
        tasks[row]["annotations"][0]["ground_truth"] = True
        tasks[row]["annotations"] += [annotation("dog", by, ground_truth=others) for by in (2, 3)]
    data = load(export := saved(tmp_path, tasks))
    for read in (data, load(corrected(export, "copy.csv", {})[0])):
        assert labels(read)[:4] == ["cat", "dog", "ёж", "dog"]
        assert read.train.verified.nonzero()[0].tolist() == [0]


def test_tasks_keep_their_data_and_identity(tmp_path):
    tasks = [
        task | {"id": task["id"] % 6, "data": {"history": task["data"]["text"]}}
        for task in text_tasks()
    ]
    data = load(export := saved(tmp_path, tasks))
    assert data.train.inputs.frame["history"].tolist() == TEXTS and len({*data.train.ids}) == 12
    assert labels(load(corrected(export, "copy.json", {7: 0})[0]))[1:8:6] == ["dog", "cat"]
    with pytest.raises(SgnError, match=r"same 'id' .* differ in 'text'"):
        load(
            saved(
                tmp_path,
                samples.flat_lines([t | {"id": t["id"] % 6} for t in text_tasks()]),
                ".csv",
            )
        )


@pytest.mark.parametrize("is_flat", [False, True])
def test_an_imported_label_beside_the_answers_is_asked_about(tmp_path, is_flat):
    tasks = text_tasks()
    for task, old in zip(tasks, sorted(LABELS), strict=True):
        task["data"]["label"] = old
    export = saved(tmp_path, samples.flat_lines(tasks) if is_flat else tasks)
    with pytest.raises(SgnError, match=r"--label-column choice.*--ignore-columns choice"):
        load(export)
    data = load(export, label_column="choice")
    assert (labels(data), list(data.train.inputs.frame)) == (LABELS, ["text"])
    assert labels(load(export, ignore_columns="choice")) == sorted(LABELS)


def test_a_comment_in_a_flat_export_is_no_feature(tmp_path):
    lines = samples.flat_lines(text_tasks())
    lines[0]["extra"] = "surely this is a cat"
    with pytest.raises(SgnError, match=r"--ignore-columns extra.*--text-columns extra"):
        load(saved(tmp_path, lines, ".csv"))
    lines.append(lines[0] | {"annotator": 2, "extra": ""})
    export = saved(tmp_path, lines, ".csv")
    assert list(load(export).train.inputs.frame) == ["text"]
    task = json.loads(corrected(export, "copy.json", {})[0].read_bytes())[0]
    assert (task["data"], task["meta"]) == (
        {"text": TEXTS[0]},
        {"answers": [{"extra": lines[0]["extra"]}]},
    )


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ({"choices": ["dog", "cat"]}, r"several choices \(cat, dog\)"),
        ({"start": 1, "choices": ["cat"]}, "regions"),
    ],
)
@pytest.mark.parametrize("form", ["tasks", ".csv", ".jsonl"])
def test_several_choices_and_those_of_regions_are_refused(tmp_path, value, cause, form):
    lines = samples.flat_lines(tasks := text_tasks())
    tasks[0]["annotations"][0]["result"][0]["value"] = value
    flat = [value] * 2 if "start" in value else value
    lines[0]["choice"] = json.dumps(flat) if form == ".csv" else flat
    with pytest.raises(SgnError, match=cause):
        load(saved(tmp_path, tasks) if form == "tasks" else saved(tmp_path, lines, form))


@pytest.mark.parametrize("is_flat", [False, True])
def test_a_copy_keeps_the_steps_of_a_taxonomy(tmp_path, is_flat):
    lines = samples.flat_lines(tasks := text_tasks())
    for task, line in zip(tasks, lines, strict=True):
        value = {"taxonomy": [["Pets", f"{line['choice']}/other"]]}
        task["annotations"][0]["result"][0] |= {"type": "taxonomy", "value": value}
        line["choice"], task["predictions"] = json.dumps([value]), [17]
    export = saved(tmp_path, lines, ".csv") if is_flat else saved(tmp_path, tasks)
    copy = json.loads(corrected(export, "copy.json", {0: 1})[0].read_bytes())
    for task in copy[:2]:
        (result,) = task["annotations"][0]["result"]
        assert (result["type"], result["value"]) == (
            "taxonomy",
            {"taxonomy": [["Pets", "dog/other"]]},
        )
        assert not task.get("predictions")


def test_an_upload_is_found_though_its_name_lost_characters(tmp_path):
    samples.write_pictures(tmp_path, [f"a & b, ({row}).png" for row in range(12)])
    tasks = samples.tasks()
    for row, task in enumerate(tasks):
        task["data"]["image"] = f"/data/upload/1/0a1b2c3d-a__b_{row}.png"
    assert samples.shades(load(saved(tmp_path, tasks)).train) == list(range(12))
