# Every step on one corpus:  hierspark run --config conf/run.yaml
# A key is a flag without its dashes. A flag on the command line wins.

taxonomy: data/taxonomy.csv     # child,parent[,name]
input: data/train.parquet       # or table:NAME; a list reads several
test-fraction: 0.2              # or test-input: data/test.parquet
output: out/run                 # gets a folder for each step
id-col: id
label-col: label
on-invalid: error               # skip sets rows with unknown labels aside in rejected/
seed: 0

cost-matrix:
  layout: path                  # all that one-vs-rest reads, and far smaller than dense
  permutations: 8

train:
  text-col: text                # and/or features-col, for numbers, categories or vectors

predict:
  decode: min-risk              # backs off to a broader node when unsure
  keep-col: [text]

evaluate:                       # weighs edges by the training rows' marginals
