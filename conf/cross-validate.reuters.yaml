# The Reuters experiment of Wu, Zhang and Honavar (2005):
#   hierspark cross-validate --config conf/cross-validate.reuters.yaml
# Add --learner split for their other method. docs/reference/benchmarks.md describes the data.

taxonomy: data/reuters_wu2005/taxonomy.csv
input: [data/reuters_wu2005/train.parquet, data/reuters_wu2005/test.parquet]
output: out/reuters
label-col: labels
folds: 5

text-col: text
word-ngrams: 1
char-ngrams: none
term-weights: counts

learner: binarized
base: naive-bayes
c: 1                # Laplace smoothing
temperature: 1      # naive Bayes's own probabilities; with c, nothing is tuned
