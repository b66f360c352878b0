"""Maps the top-level folders into the namespace `utf8_beam`; metadata is in pyproject.toml."""

from glob import glob

from setuptools import Extension, find_packages, setup

LAYERS = ["decoding", "storage", "transforms", "pipelines"]
C_FILES = glob("decoding/native/*.c")
packages = find_packages(include=[f"{layer}*" for layer in LAYERS])

setup(
    packages=[f"utf8_beam.{package}" for package in packages],
    package_dir={f"utf8_beam.{layer}": layer for layer in LAYERS},
    package_data={"": ["py.typed", "*.pyi", "*.html", "sections/*.html", "*.toml", "*.c", "*.npz"]},
    # Optional: without a compiler, numpy and Python's codecs do the same work.
    ext_modules=[
        Extension("utf8_beam.decoding.native._scan", ["decoding/native/_scan.c"], depends=C_FILES, optional=True),
    ],
)
