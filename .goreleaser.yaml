# docs/install.md says how to make a release. "talaria update" relies on the
# names of the archives and of checksums.txt, so installed copies need them kept.
version: 2
project_name: talaria

env:
  - CGO_ENABLED=0

before:
  hooks:
    - rm -rf .release
    - mkdir -p .release/man .release/completions
    - go run -tags goolm ./internal/reference/manpages .release/man
    - gzip -9nr .release/man
    - go build -tags goolm -o .release/talaria ./cmd/talaria
    - sh -c '.release/talaria completion bash > .release/completions/talaria.bash'
    - sh -c '.release/talaria completion zsh > .release/completions/_talaria'
    - sh -c '.release/talaria completion fish > .release/completions/talaria.fish'
    - sh -c '.release/talaria completion powershell > .release/completions/talaria.ps1'

builds:
  - main: ./cmd/talaria
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    tags: [goolm]
    ldflags: -s -w -X {{ .ModulePath }}/internal/command.release=v{{ .Version }}
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - name_template: talaria_{{ .Version }}_{{ .Os }}_{{ .Arch }}
    formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - LICENSE
      - README.md
      - docs
      - { src: .release/man/*, dst: man/man1 }
      - { src: .release/completions/*, dst: completions }

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    description: Persistent AI agent for the terminal, chats and the browser
    maintainer: The Talaria authors
    license: MIT
    section: utils
    dependencies: [ca-certificates]
    recommends: [git]
    contents:
      - { src: .release/man/*, dst: /usr/share/man/man1 }
      - { src: .release/completions/talaria.bash, dst: /usr/share/bash-completion/completions/talaria }
      - { src: .release/completions/_talaria, dst: /usr/share/zsh/vendor-completions/_talaria }
      - { src: .release/completions/talaria.fish, dst: /usr/share/fish/vendor_completions.d/talaria.fish }
      - { src: LICENSE, dst: /usr/share/doc/talaria/copyright }
      - { src: README.md, dst: /usr/share/doc/talaria/README.md }
      - { src: docs, dst: /usr/share/doc/talaria/docs, type: tree }

checksum:
  name_template: checksums.txt

# There is no public host yet: a release is the files in dist/.
release:
  disable: true
