# A Beam YAML pipeline. From the project's root, with the `yaml` extra installed:
#   python -m apache_beam.yaml.main --yaml_pipeline_file=configs/beam-pipeline.yaml

pipeline:
  transforms:
    # The whole job in one step, as `utf8-beam run` does it.
    - type: NormalizeFiles
      config:
        path: samples/drop
        output: build/from-yaml-files
        rules:
          - path: "*.csv"
            percent: "off"

    # Or the same files as rows, with steps of your own between reading and writing.
    - type: ReadNormalized
      name: Read
      config:
        path: samples/drop

    # Dead letters are a named output. Only those with bad bytes get a second try: the others, such as the torn last
    # line of a cut archive, may decode and still be no record.
    - type: Partition
      name: Letters
      input: Read.dead_letters
      config:
        language: python
        by: "'retry' if reason == 'invalid_bytes' else 'keep'"
        outputs: [retry, keep]

    # This reads CESU-8 too.
    - type: Normalize
      name: Retry
      input: Letters.retry
      config:
        encoding: utf-8
        repair: true

    - type: Flatten
      name: All
      input: [Read.records, Retry.records]

    - type: Flatten
      name: StillDead
      input: [Letters.keep, Retry.dead_letters]

    - type: MapToFields
      name: Measure
      input: All
      config:
        language: python
        append: true
        fields:
          characters: {expression: len(text), output_type: integer}

    - type: WriteNormalized
      input:
        records: Measure
        dead_letters: StillDead
      config:
        path: build/from-yaml

providers:
  - type: python
    config: {}
    transforms:
      NormalizeFiles: utf8_beam.transforms.yaml_provider.normalize_files
      ReadNormalized: utf8_beam.transforms.yaml_provider.read
      ReadAllNormalized: utf8_beam.transforms.yaml_provider.read_all
      Normalize: utf8_beam.transforms.yaml_provider.normalize
      WriteNormalized: utf8_beam.transforms.yaml_provider.write

options:
  # Beam's default runner would try to download Prism.
  runner: apache_beam.runners.portability.fn_api_runner.FnApiRunner
