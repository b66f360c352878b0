# A Beam YAML pipeline. From the project's root, with the `yaml` extra installed:
#   python -m apache_beam.yaml.main --yaml_pipeline_file=configs/beam-pipeline.yaml

pipeline:
  transforms:
    - type: ReadNormalized
      name: Read
      config:
        path: samples/drop

    # Dead letters are a named output. These get a second try, which reads CESU-8 too.
    - type: Normalize
      name: Retry
      input: Read.dead_letters
      config:
        encoding: utf-8
        repair: true

    - type: Flatten
      name: All
      input: [Read.records, Retry.records]

    - type: WriteNormalized
      input:
        records: All
        dead_letters: Retry.dead_letters
      config:
        path: build/from-yaml

providers:
  - type: python
    config: {}
    transforms:
      ReadNormalized: utf8_beam.transforms.yaml_provider.read
      Normalize: utf8_beam.transforms.yaml_provider.normalize
      WriteNormalized: utf8_beam.transforms.yaml_provider.write

options:
  # Beam's default runner would try to download Prism.
  runner: apache_beam.runners.portability.fn_api_runner.FnApiRunner
