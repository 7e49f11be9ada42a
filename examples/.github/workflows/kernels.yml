# Set the repository variable ARMSIM_URL to the address of armsim's Git repository.
name: Kernels
on: [push, pull_request]
permissions:
  contents: read
  security-events: write # to upload the findings
  actions: read # which that also needs in a private repository

jobs:
  armsim:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install
        env:
          ARMSIM_URL: ${{ vars.ARMSIM_URL }}
        run: pip install pytest "armsim[cc] @ git+$ARMSIM_URL"

      - name: Check every tail and alignment
        run: armsim check kernels/gemm.c --function gemm_8x8 --sarif armsim.sarif
      # A private repository needs code scanning to be enabled for this step.
      - name: Show the findings beside the code
        if: ${{ !cancelled() && hashFiles('armsim.sarif') != '' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: armsim.sarif
          category: armsim
      - name: Test
        run: pytest test_kernels.py

      - uses: actions/checkout@v6
        if: github.event_name == 'pull_request'
        with:
          ref: ${{ github.base_ref }}
          path: base
      - name: Compare cycles with the base branch
        if: github.event_name == 'pull_request'
        run: |
          armsim run base/kernels/gemm.c --tile 8x8 --board rpi5 --json old.json
          armsim run kernels/gemm.c --tile 8x8 --board rpi5 --json new.json --report
          armsim diff old.json new.json --fail-above 2%

      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: armsim
          path: |
            armsim-report
            armsim.sarif
