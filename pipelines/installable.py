"""Gives Beam a setup.py to stage for remote workers, however this package was installed."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

_SETUP = """\
from setuptools import Extension, find_namespace_packages, setup

setup(
    name="utf8-beam",
    version={version!r},
    install_requires={requirements!r},
    packages=find_namespace_packages(include=["utf8_beam.*"]),
    package_data={{"": ["*"]}},
    ext_modules=[Extension("utf8_beam.decoding.native._scan", ["utf8_beam/decoding/native/_scan.c"], optional=True)],
)
"""


@contextmanager
def installable_copy() -> Iterator[str]:
    installed, layers = distribution("utf8-beam"), Path(__file__).parent.parent
    requirements = [line for line in installed.requires or [] if "extra ==" not in line]
    if find_spec("boto3"):  # workers may have to reach S3 too
        requirements.append("boto3>=1.36")
    with TemporaryDirectory() as folder:
        for layer in ("decoding", "storage", "transforms", "pipelines"):
            built = shutil.ignore_patterns("__pycache__", "*.so", "*.pyd")
            shutil.copytree(layers / layer, Path(folder, "utf8_beam", layer), ignore=built)
        setup = Path(folder, "setup.py")
        setup.write_text(_SETUP.format(version=installed.version, requirements=requirements))
        yield str(setup)
