"""Node."""

from score.case import Cause, fault, healthy
from score.clients import http
from score.programs import Program, backend
from score.run import Run


def node(source: str) -> Program:
    """`source` adds handlers to `routes`."""
    text = f"""
const http = require("http"), crypto = require("crypto"), routes = {{ ping() {{}} }};
{source}
http.createServer(async (request, response) => {{
    await routes[request.url.slice(1)]();
    response.end("ok");
}}).listen(8000, "127.0.0.1");
"""
    return Program("node app.js", {"app.js": text})


@fault(Cause("network", r":9000\b"))
def node_slow_backend(run: Run) -> None:
    run.start(backend(run.pick(0.15, 0)))
    run.start(backend(0.002, port=9001))
    app = run.start(node("""
const get = port => new Promise(done =>
    http.get({ host: "127.0.0.1", port }, reply => reply.resume().on("end", done)));
routes.page = async () => { await get(9001); await get(9000); };
"""))
    run.load(http("/page"), clients=6, pause_s=0.05)
    run.record(app)


@fault(Cause("cpu", "hashPassword"))
def node_hashes_in_the_loop(run: Run) -> None:
    app = run.start(node(f"""
routes.login = function hashPassword() {{
    crypto.pbkdf2Sync("secret", "salt", {run.pick(100000, 1)}, 64, "sha512");
}};
"""))
    run.load(http("/login"), pause_s=0.08)
    run.load(http("/ping"), clients=6)
    run.record(app)


@fault(Cause("cpu", "saveSnapshot"))
def node_stalls_each_second(run: Run) -> None:
    app = run.start(node(f"""
const state = Array.from({{ length: 20000 }}, (_, id) => ({{ id, name: "item" + id }}));
function saveSnapshot() {{
    for (const end = Date.now() + 150; Date.now() < end;) JSON.stringify(state);
}}
if ({run.pick("true", "false")}) setInterval(saveSnapshot, 1000);
"""))
    run.load(http("/ping"), clients=6, pause_s=0.01)
    run.record(app)


@healthy()
def node_with_timers(run: Run) -> None:
    run.start(backend(0.05))
    app = run.start(node("""
setInterval(() => require("fs").stat("app.js", () => {}), 50);
setInterval(() => http.get("http://127.0.0.1:9000/", reply => reply.resume()), 200);
"""))
    run.load(http("/ping"), clients=6)
    run.record(app)
