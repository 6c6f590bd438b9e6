version: v2
modules:
  - path: .
    excludes: [gen]
lint:
  use: [STANDARD, COMMENTS]
breaking:
  use: [FILE]
  # Service-only contracts need only be compatible between adjacent releases.
  ignore: [repasse/internal]
