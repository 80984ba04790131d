- id: siftkit-check
  name: siftkit check
  description: Hold recorded Pi sessions to budgets. Name their folder in args.
  entry: siftkit check
  language: python
  # A total and a baseline concern all the sessions, not just those in the commit.
  pass_filenames: false
  files: '\.jsonl(\.[^/]+)?$|(^|/)(siftkit|pyproject)\.toml$|baseline.*\.json$'
