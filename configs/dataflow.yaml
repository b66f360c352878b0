# Runs a job on Dataflow; see docs/runners.md. Replace the example project and buckets.
# utf8-beam stages itself for the workers through a setup.py, unless you name a setup_file,
# an extra_package or an sdk_container_image.

inputs: ["gs://example-drop/exports"]
output: gs://example-lake/exports

beam:
  runner: DataflowRunner
  project: example-project
  region: europe-west1
  temp_location: gs://example-lake/dataflow-temp
  max_num_workers: 20
  # A batch worker runs one thread per vCPU, which suits this job: leave number_of_worker_harness_threads unset.
