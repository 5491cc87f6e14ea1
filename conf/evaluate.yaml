# A nightly evaluation:  hierspark evaluate --config conf/evaluate.yaml --run-id 2025-01-31
# A key is a flag without its dashes. A flag on the command line wins.

taxonomy: data/taxonomy.csv
input: data/scored.parquet        # id, label and the columns below; or table:NAME
output: out/evaluate
overwrite: true

prediction-col: [inhouse]         # each column is a classifier
predictions:                      # and so is each of these tables, joined by id
  - vendor=data/vendor.parquet
slice-col: [country]              # also score each country apart

marginals: out/marginals          # frozen edge weights, so that nights can be compared

gate:                             # a failed gate exits 3, after all outputs are written
  - inhouse:calibrated_risk<=2.5
  - invalid_rate<=0.01            # without a name: every classifier
champion: inhouse                 # fails if another classifier is significantly worse

history: out/history              # or table:NAME; outside the output
run-id: first                     # pass the date; a rerun of an id replaces it
