"""`make bench-s3`: many small objects, with a delay on every request. The emulator shares the machine."""

import time

import pytest
from proxy import proxy_to
from servers import download, put
from support import CHINESE, command, lines_of, summary

OBJECTS, DELAY = 2000, 0.05


@pytest.mark.parametrize("format", ["lines", "csv"])
def test_small_objects(s3_bucket, tmp_path, format):
    rows = [f"{number},{text}" for number in range(10) for text in CHINESE]
    put(s3_bucket, {f"{n}.csv": lines_of(["id,note", f"{n},first", *rows], "gbk") for n in range(OBJECTS)})
    with proxy_to(s3_bucket.port, delay=DELAY) as proxy:
        flags = ["--output", f"{s3_bucket.url}/out", f"--format={format}", *s3_bucket.flags_for(proxy.server_port)]
        start = time.perf_counter()
        assert command("run", f"{s3_bucket.url}/drop", *flags).returncode == 0
        seconds = time.perf_counter() - start
    assert summary(download(s3_bucket, tmp_path))["files"]["read"] == OBJECTS
    print(
        f"\n{OBJECTS:,} objects as {format}: {seconds:.1f} s, {len(proxy.requests):,} requests of {DELAY} s more each"
    )
