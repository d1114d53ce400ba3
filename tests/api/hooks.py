"""Steers schemathesis: real ids take its requests past 404, and no request can name another host or folder."""

import functools
import json
import os
import zlib

import requests
import schemathesis

SCENE = json.loads(os.environ["SCENE"])
API = requests.Session()
API.trust_env = False
API.headers["Authorization"] = "Bearer " + SCENE["token"]

# These get a project of their own, so that the others keep theirs.
RUINOUS = {"configure_project", "purge_project", "remove_project", "remove_owner", "set_quotas"}
# The daemon would open or dial what these bodies say.
DIALLING = {"add_project", "add_webhook", "configure_project"}
PINNED = {"repo": SCENE["repo"], "url": SCENE["url"] + "/healthz", "proxy": {"/api": SCENE["url"]}, "toolchain": None}
TABLES = {None, "config", "preview", "release"}
TOOLS = ["get_job", "list_files", "read_file", "search_files", "apply_patch", "get_diff", "rollback", "list_comments"]
FIELDS = {
    "baseSnapshotId": "snapshot", "snapshotId": "snapshot", "from": "snapshot", "since": "snapshot",
    "buildId": "build", "recentBuildId": "build", "jobId": "job", "followUp": "job", "project": "project",
    "confirmation": "confirmation", "path": "path", "selectedFilePath": "path",
}  # fmt: skip


def post(route, **body):
    answer = API.post(f"{SCENE['url']}/api/v1{route}", json=body)
    assert answer.ok, f"{route}: {answer.text}"
    return answer.json()


@functools.cache
def ids_for(operation):
    """One of everything, fresh for each operation."""
    ids = dict(SCENE["ids"], path="index.html")
    if operation in RUINOUS:
        ids["project"] = ids["owner"] = operation.replace("_", "-")
        post("/projects", name=ids["project"], repo=SCENE["repo"])
        post("/login-links", endUser=ids["owner"], project=ids["project"])
    if operation in RUINOUS or operation in SCENE["on_the_built_job"]:
        return ids
    job = post(f"/projects/{ids['project']}/jobs", requirement=operation)
    route, change = f"/jobs/{job['id']}", {"op": "update_file", "path": "index.html", "content": f"<p>{operation}\n"}
    makefile = {"op": "create_file", "path": "Makefile", "content": ""}
    ids.update(
        job=job["id"],
        confirmation=job["confirmation"],
        snapshot=post(f"{route}/patches", summary="", operations=[change])["snapshotId"],
        comment=post(f"{route}/comments", body="A note")["id"],
        grant=post(f"{route}/grants", reason="To build", operations=[makefile])["id"],
    )
    if operation in {"approve", "request_changes", "withdraw"}:
        post(f"{route}/request-approval")
    if operation == "revoke_token":
        ids["token"] = post("/tokens", role="worker")["id"]
    return ids


def with_ids(value, ids):
    if isinstance(value, list):
        return [with_ids(item, ids) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: ids.get(FIELDS[key], item) if key in FIELDS and isinstance(item, str) else with_ids(item, ids)
        for key, item in value.items()
    }


def mended(operation, body, ids, luck):
    """Chance alone hardly ever gets these right."""
    file = {"op": "create_file", "path": f"{luck}.ts", "content": ascii(body)}
    return {
        "add_project": {"name": f"p{luck}", "repo": "", "config": body.get("config")},
        "apply_patch": {"summary": body.get("summary", ""), "operations": [file]},
        "request_grant": {"reason": body.get("reason", ""), "operations": [dict(file, path=f"{luck}/Makefile")]},
        "create_token": {"role": "reviewer", "name": body.get("name"), "expiresAt": body.get("expiresAt")},
        "call_tool": {"jobId": ids["job"]},
    }.get(operation, body)


def pinned(value, key=None):
    if key in PINNED and value is not None:
        return PINNED[key]
    if isinstance(value, dict):
        return {key: pinned(item, key) for key, item in value.items()}
    # A list can stand for a table, field by field, and text may be TOML.
    return type(value)() if key in TABLES and isinstance(value, (list, str, bytes)) else value


@schemathesis.hook
def before_call(context, case, kwargs):
    operation = case.operation.definition.raw["operationId"]
    # One request in five keeps what was made up. It is chosen by its content, so that a replay is the same.
    luck = zlib.crc32(ascii((case.path_parameters, case.query, case.body)).encode())
    if luck % 5:
        ids = dict(ids_for(operation), tool=TOOLS[luck % len(TOOLS)])
        case.path_parameters = {name: ids[name] for name in case.path_parameters or {}}
        case.query, case.body = with_ids(case.query, ids), with_ids(case.body, ids)
        if luck % 2 and isinstance(case.body, dict):
            case.body = mended(operation, case.body, ids, luck)
    if operation in DIALLING:
        case.body = pinned(case.body)


@schemathesis.hook
def after_call(context, case, response):
    if case.method.lower() == case.operation.method.lower():
        with open("answers", "a") as answers:
            print(case.operation.definition.raw["operationId"], response.status_code, file=answers)
