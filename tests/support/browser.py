"""Opens a report in a real browser."""

import base64
import hashlib
import json
import re
import shutil
import subprocess
from urllib.parse import unquote

import pytest

BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
FLAGS = [
    *("--headless", "--no-sandbox", "--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]


def drive(page, driver_path, folder):
    """Run a script in the page, and give the object that it leaves there, as URI-encoded JSON."""
    if not BROWSER:
        pytest.skip("needs Chromium")
    driver = driver_path.read_text()
    digest = base64.b64encode(hashlib.sha256(driver.encode()).digest()).decode()
    page = page.replace("script-src", f"script-src 'sha256-{digest}'")
    page = page.replace("</body>", f'<script type="module">{driver}</script></body>')
    (folder / "page.html").write_text(page, encoding="utf-8")
    options = [f"--user-data-dir={folder / 'profile'}", "--enable-logging=stderr", "--dump-dom"]
    browser = subprocess.run(
        [BROWSER, *FLAGS, *options, (folder / "page.html").as_uri()],
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )
    found = re.search(r">(%7B.*%7D)<", browser.stdout)
    assert found, browser.stderr
    return json.loads(unquote(found[1]))
