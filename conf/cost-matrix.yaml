# The cost matrix alone:  spark-submit jobs/cost_matrix.py --config conf/cost-matrix.yaml

taxonomy: data/taxonomy.csv
input: table:shop.products
where: split = 'train'
output: out/costs
overwrite: true                 # the old output stays until the new one is complete

estimator: scan                 # exact is the mean of all scans, in closed form
permutations: 8
cost-kind: calibrated           # never negative, and 0 at the truth
layout: dense                   # rows x nodes x 4 bytes; see also path and label
interior-labels: node           # leaf moves such rows to a leaf added below
