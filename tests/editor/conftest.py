import shutil
import signal
import subprocess
import sys

import pytest

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture
def served(tmp_path):
    """Start `graphreg edit` in the test's folder, and return its address. `stop` ends those started so far."""
    started = []

    def start(*arguments):
        command = [sys.executable, "-m", "graphreg", "edit", *arguments, "--no-browser"]
        started.append(subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True))
        return started[-1].stdout.readline().strip()

    def stop(how=signal.SIGKILL):
        while started:
            with started.pop() as process:
                process.send_signal(how)

    start.stop = stop
    yield start
    stop()


@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if found is None:
        pytest.skip("there is no Chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=QUIET)


@pytest.fixture
def page(browser):
    """A page on which any error of a script, or any breach of its content policy, fails the test."""
    context = browser.new_context(viewport={"width": 1400, "height": 850})
    context.grant_permissions(["clipboard-read", "clipboard-write"])
    page, errors = context.new_page(), []
    page.set_default_timeout(15_000)
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
    yield page
    context.close()
    assert not errors
