# A job file for `utf8-beam run --config configs/local.yaml`.
# Keys are the command line's flags, and flags win. Paths are relative to the current folder.

inputs:                 # files, folders or globs
  - samples/drop
output: build/demo      # a rerun adds only what is new or changed

format: lines           # lines, csv, fixed or document
percent: text           # text, all, form or off
repair: false           # true undoes reversible mojibake
max_dead_ratio: 0.1     # above this share of dead bytes, a delivery has failed

# encoding: gbk         # skips detection; a BOM still wins
# language: [zh, ja]    # evidence for detection

# beam:                 # Beam's pipeline options
#   direct_num_workers: 4
