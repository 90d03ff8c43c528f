# Publishes a tag such as v0.4.0. CONTRIBUTING.md names the variable and the secrets that it needs.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
jobs:
  publish:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    environment: release
    env:
      IMAGE: ${{ vars.IMAGE }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          check-latest: true
          cache: false # nothing from another run goes into a release
      - run: make vulncheck dist
      - name: The tag is the version
        run: test "$(dist/taintd version)" = "taintd ${GITHUB_REF_NAME#v}"
      - name: Push and sign the image and the chart
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
          COSIGN_KEY: ${{ secrets.COSIGN_KEY }}
          COSIGN_PASSWORD: ${{ secrets.COSIGN_PASSWORD }}
        run: |
          printenv REGISTRY_PASSWORD | docker login "${IMAGE%%/*}" --username "$REGISTRY_USER" --password-stdin
          make push KEY=env://COSIGN_KEY
      - name: Publish the files
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          awk -v head="## ${GITHUB_REF_NAME#v}" '/^## / { inside = ($0 == head); next } inside' CHANGELOG.md >dist/notes.md
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file dist/notes.md dist/release/* dist/install.yaml
