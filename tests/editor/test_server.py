import json
import signal
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest


def test_only_the_page_with_its_token_is_answered(served, tmp_path):
    (tmp_path / "g.yaml").write_text("edges: [e -> secret -> y]")
    address = urlsplit(served("g.yaml"))
    own = {"Authorization": f"Bearer {address.query.removeprefix('token=')}"}

    def ask(path, headers, body='{"action": "state"}'):
        connection = HTTPConnection(address.netloc, timeout=10)
        connection.request("POST" if path == "/api" else "GET", path, body if path == "/api" else None, headers)
        response = connection.getresponse()
        answer = response.status, response.read().decode()
        connection.close()
        return answer

    assert address.hostname == "127.0.0.1"
    assert "secret" in json.loads(ask("/api", own | {"Origin": f"http://{address.netloc}"})[1])["state"]["text"]
    wrong = [{}, {"Authorization": "Bearer é"}, own | {"Origin": "http://example.org"}, own | {"Origin": "null"}]
    for headers in [*wrong, own | {"Host": f"example.org:{address.port}"}]:
        for path in ("/api", "/"):
            status, text = ask(path, headers)
            assert (status, "secret" in text) == (403, False)
    assert [ask(path, own)[0] for path in ("/", "/page.js", "/g.yaml", "/../editor.py")] == [200, 200, 404, 404]
    assert ask("/api", own, "[1")[0] == 400
    assert "malformed" in ask("/api", own, '{"action": "state", "arguments": {"x": 1}}')[1]
    assert "does not know" in ask("/api", own, '{"action": "handle"}')[1]
    served.stop(signal.SIGINT)


def test_the_page_opens_without_torch_or_pandas(graphs):
    program = """
import sys, graphreg.cli.graphs, graphreg.editor.server as server
editor = server.Editor(sys.argv[1])
assert editor.state()["state"]["objective"] and editor.advice()["advice"]["torch"]
print(sorted({"torch", "pandas"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", program, graphs / "shopper.yaml"], text=True) == "[]\n"


@pytest.mark.parametrize(
    ("arguments", "words"), [(["no.txt"], "no such file"), (["--data", "no.csv"], "no such table")]
)
def test_a_wrong_path_is_told_before_anything_is_served(arguments, words, tmp_path):
    command = [sys.executable, "-m", "graphreg", "edit", "--no-browser", *arguments]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60, check=False)
    assert (result.returncode, result.stdout, words in result.stderr) == (2, "", True)
