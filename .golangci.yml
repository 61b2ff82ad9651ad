version: "2"
run:
  build-tags: [browser, cameras, deploy, fixture, ownredis, postgres]
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nilerr, nolintlint, unconvert, unparam, usetesting]
  settings:
    misspell:
      ignore-rules: [mosquitto]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
