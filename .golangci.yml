version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usetesting
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        # Closing what was only read, and removing a temporary file, lose nothing.
        - (*os.File).Close
        - os.Remove
        - os.RemoveAll
    misspell:
      locale: UK
      mode: restricted
formatters:
  enable:
    - gofmt
issues:
  max-same-issues: 0
