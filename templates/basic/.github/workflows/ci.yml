name: CI
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      # Set the repository variable GARRAIA_TOOLCHAIN_GIT to the git URL that you installed the tool from.
      - name: Install cargo-garraia
        env:
          SOURCE: {% raw %}${{ vars.GARRAIA_TOOLCHAIN_GIT }}{% endraw %}
        run: cargo install --locked --git "${SOURCE:?set the repository variable GARRAIA_TOOLCHAIN_GIT}" cargo-garraia
      - run: cargo garraia test
      - run: cargo garraia publish --dry-run
