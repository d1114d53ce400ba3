#!/usr/bin/env python3
r"""Makes the fixture of one data format: a data folder that a released binary filled, and what it answered.

    unshare --mount --uts sh -c \
        'hostname example.com && mount -t tmpfs none /srv && tests/formats/record.py BINARY tests/formats/N'
"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer

BINARY, FIXTURE = sys.argv[1:]
# Git's `alternates` files name the data folder, so it lies where no machine's own names show.
DATA = "/srv/anteroom"
URL = "http://127.0.0.1:17420"
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Model(BaseHTTPRequestHandler):
    """The model's provider, with one answer."""

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        plan = {"summary": "Add notes", "message": "Done.", "operations": [create("notes.md", "By the agent\n")]}
        tool = {"id": "1", "type": "function", "function": {"name": "apply_patch", "arguments": json.dumps(plan)}}
        choice = {"message": {"role": "assistant", "tool_calls": [tool]}, "finish_reason": "tool_calls"}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"model": "scripted", "choices": [choice]}).encode())


def run(*command, cwd=None):
    return subprocess.check_output(command, cwd=cwd, env=ENV, text=True).strip()


def git(folder, *arguments):
    return run("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments, cwd=folder)


def commit(folder, path, content):
    with open(f"{folder}/{path}", "w") as file:
        file.write(content)
    git(folder, "add", "-f", path)
    git(folder, "commit", "-qm", f"Write {path}")


def call(role, route, body=None, method=None):
    headers = {"Authorization": f"Bearer {tokens[role]}", "Content-Type": "application/json"}
    data = None if body is None else json.dumps(body).encode()
    with opener.open(urllib.request.Request(f"{URL}/api/v1{route}", data, headers, method=method)) as reply:
        return json.loads(reply.read() or "null")


def until(done):
    while not done():
        time.sleep(0.1)


def create(path, content):
    return {"op": "create_file", "path": path, "content": content}


def built(job):
    builds = lambda: call("admin", f"{job}/builds")["items"]
    until(lambda: all(build["status"] not in ("queued", "running") for build in builds()))


def job(name, *patches):
    jobs[name] = call("author", "/projects/site/jobs", {"requirement": name})["id"]
    route = f"/jobs/{jobs[name]}"
    for operation in patches:
        call("author", f"{route}/patches", {"summary": f"Change {operation['path']}", "operations": [operation]})
        built(route)
    return route


def land(route):
    now = call("author", f"{route}/request-approval", {})
    call("reviewer", f"{route}/approve", {"snapshotId": now["snapshotId"], "confirmation": now["confirmation"]})


def release():
    number = call("reviewer", "/projects/site/releases", {})["number"]
    until(lambda: call("reviewer", f"/projects/site/releases/{number}")["status"] == "published")


def fill():
    target = call("admin", "/projects", {"name": "site", "template": "react-vite", "config": {"recipe": "static"}})["repo"]
    commit(target, ".env", "KEY=hidden\n")
    for role in ["author", "reviewer", "revoked"]:
        body = {"name": role, "role": role.replace("revoked", "reviewer"), "project": "site" if role == "author" else None}
        made = call("admin", "/tokens", body)
        tokens[role] = made["token"]
    call("admin", f"/tokens/{made['id']}", method="DELETE")

    land(job("retired", create("version.txt", "1\n")))
    release()
    job("replayed", create("replayed.md", "Older than the purge\n"))
    call("admin", "/projects/site/purge", {})
    land(job("applied", {"op": "update_file", "path": "version.txt", "content": "2\n"}))
    release()

    job("empty")
    call("author", job("discarded", create("unwanted.md", "No\n")) + "/discard", {})
    picture = {**create("logo.png", "AP8AAQ=="), "encoding": "base64"}
    moved = {"op": "rename_file", "path": "src/index.css", "to": "src/café menu.css"}
    route = job("open", create("page.html", "<h1>A page</h1>\r\n"), picture, moved)
    call("author", f"{route}/rollback", {"snapshotId": call("author", f"{route}/snapshots")["items"][2]["snapshotId"]})
    built(route)
    call("reviewer", f"{route}/shares", {"expiresAt": "2200-01-01T00:00:00Z"})

    route = job("waiting", create("waiting.md", "one\ntwo\n"))
    comment = call("reviewer", f"{route}/comments", {"body": "Why two?", "path": "waiting.md", "line": 2})
    call("author", f"/comments/{comment['id']}/replies", {"body": "It follows one."})
    call("author", f"{route}/request-approval", {})

    route = job("granted")
    grant = call("author", f"{route}/grants", {"reason": "To build", "operations": [create("Makefile", "all:\n")]})
    call("reviewer", f"/grants/{grant['id']}/decision", {"allow": True})
    built(route)
    call("author", f"{route}/grants", {"reason": "To ship", "operations": [create("Dockerfile", "FROM scratch\n")]})

    job("failed", {"op": "delete_file", "path": "index.html"})

    route = job("agent")
    head = call("author", route)["snapshotId"]
    turn = call("author", f"{route}/agent-turns", {"message": "Take notes", "baseSnapshotId": head})
    until(lambda: call("author", f"/turns/{turn['turnId']}")["status"] == "succeeded")
    built(route)

    route = job("pushed")
    with tempfile.TemporaryDirectory() as clone:
        git(clone, "clone", "-q", call("author", route)["gitUrl"].replace("://", f"://git:{tokens['author']}@"), ".")
        commit(clone, "first.md", "Pushed first\n")
        commit(clone, "second.md", "Pushed second\n")
        git(clone, "push", "-q")
    built(route)


def answers():
    """Everything that an admin can read."""
    found = {}
    ask = lambda route: found.setdefault(route, call("admin", route))
    for route in ["/projects", "/projects/site/releases", "/projects/site/left-out", "/tokens", "/jobs"]:
        ask(route)
    for id in jobs.values():
        for below in ["", "/diff", "/comments", "/grants", "/shares", "/agent-turns", "/audit?limit=1000"]:
            ask(f"/jobs/{id}{below}")
        for snapshot in ask(f"/jobs/{id}/snapshots")["items"]:
            ask(f"/jobs/{id}/snapshots/{snapshot['snapshotId']}")
        for build in ask(f"/jobs/{id}/builds")["items"]:
            ask(f"/builds/{build['id']}")
    ask("/audit?limit=1000")
    return found


model = HTTPServer(("127.0.0.1", 0), Model)
threading.Thread(target=model.serve_forever, daemon=True).start()
ENV = {
    "PATH": os.environ["PATH"],
    "USER": "operator",
    "HOME": "/srv",
    "ANTEROOM_DATA": DATA,
    "ANTEROOM_CACHE": "/srv/cache",
    "ANTEROOM_MODEL": "scripted",
    "ANTEROOM_MODEL_KEY": "none",
    "ANTEROOM_MODEL_URL": f"http://127.0.0.1:{model.server_port}/v1",
}
ports = ["--listen", "127.0.0.1:17420", "--preview-listen", "127.0.0.1:17421"]
daemon = subprocess.Popen([BINARY, "up", "--json", *ports], env=ENV, stdout=subprocess.PIPE)
try:
    daemon.stdout.readline()
    jobs, tokens = {}, {"admin": run(BINARY, "token", "create", "--role", "admin", "--name", "admin")}
    fill()
    recorded = {"tokens": tokens, "jobs": jobs, "answers": answers()}
finally:
    daemon.terminate()
    daemon.wait()


def without_owner(entry):
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


with open(f"{DATA}/recorded.json", "w") as file:
    json.dump(recorded, file)
with tarfile.open(f"{FIXTURE}.tar.gz", "w:gz") as archive:
    archive.add(f"{DATA}/recorded.json", "recorded.json", filter=without_owner)
    os.remove(f"{DATA}/recorded.json")
    archive.add(DATA, "data", filter=without_owner)
