# The accuracies of "Multiclass Adaptive Subspace Learning", in its Tables 2 to 4.
# The published one-vs-rest figure is the better of the paper's CPU and GPU runs.
specs:
  voaskf: voaskf
  askf-ovr: askf-ovr
  searched:
    head:
      use: select
      keep: best
      folds: 3
      members:
        rest: {extends: askf-ovr, grid: &grid {head.gamma: [1, 100], head.C: [0.1, 1]}}
  5-NN:
    encoders: [{use: standardize, robust: false}]
    head: {use: sklearn, estimator: KNeighbors}
  askf: askf
seeds: 5
data:
  Table 2, 100 rows:
    data: blobs(n_samples=100, centers=10)
    published: {voaskf: 0.86, askf-ovr: 0.89}
    <<: &blobs
      task: classification
      test_rows: 0.3
      specs:
        voaskf:
          extends: voaskf
          encoders: &five-kernels
            - {use: standardize, robust: false}
            - use: kernel-spectrum
              kernels: [{use: rbf, scale: [0.01, 0.1, 1, 10, 100]}]
              normalize: pairwise
              rank: rows
              cutoff: 1.0e-5
              extension: summed
        askf-ovr: {extends: askf-ovr, encoders: *five-kernels}
        searched:
          head:
            use: select
            keep: best
            folds: 3
            members:
              rest: {extends: askf-ovr, encoders: *five-kernels, grid: *grid}
  Table 2, 200 rows:
    data: blobs(n_samples=200, centers=10)
    published: {voaskf: 0.85, askf-ovr: 0.86}
    <<: *blobs
  Table 2, 400 rows:
    data: blobs(n_samples=400, centers=10)
    published: {voaskf: 0.9, askf-ovr: 0.92}
    <<: *blobs
  Table 2, 600 rows:
    data: blobs(n_samples=600, centers=10)
    published: {voaskf: 0.93, askf-ovr: 0.91}
    <<: *blobs
  Table 2, 800 rows:
    data: blobs(n_samples=800, centers=10)
    published: {voaskf: 0.93, askf-ovr: 0.93}
    <<: *blobs
  Table 2, 1000 rows:
    data: blobs(n_samples=1000, centers=10)
    published: {voaskf: 0.91, askf-ovr: 0.94}
    <<: *blobs
  Table 2, 1500 rows:
    data: blobs(n_samples=1500, centers=10)
    published: {voaskf: 0.89, askf-ovr: 0.81}
    <<: *blobs
  Table 2, 2000 rows:
    data: blobs(n_samples=2000, centers=10)
    published: {voaskf: 0.83, askf-ovr: 0.64}
    <<: *blobs
  Table 3, 5 classes:
    data: blobs(n_samples=750, centers=5)
    published: {voaskf: 0.92, askf-ovr: 0.94}
    <<: *blobs
  Table 3, 10 classes:
    data: blobs(n_samples=750, centers=10)
    published: {voaskf: 0.92, askf-ovr: 0.94}
    <<: *blobs
  Table 3, 15 classes:
    data: blobs(n_samples=750, centers=15)
    published: {voaskf: 0.88, askf-ovr: 0.9}
    <<: *blobs
  Table 3, 20 classes:
    data: blobs(n_samples=750, centers=20)
    published: {voaskf: 0.78, askf-ovr: 0.83}
    <<: *blobs
  Table 3, 25 classes:
    data: blobs(n_samples=750, centers=25)
    published: {voaskf: 0.74, askf-ovr: 0.78}
    <<: *blobs
  Table 3, 30 classes:
    data: blobs(n_samples=750, centers=30)
    published: {voaskf: 0.7, askf-ovr: 0.73}
    <<: *blobs
  Table 4, image_segmentation:
    data: uci/image_segmentation.csv
    published: {voaskf: 0.86, askf-ovr: 0.85, 5-NN: 0.83}
    source: It is UCI's Image Segmentation (set 50, the file of 210 rows), with the class in the column `label`.
    <<: &halves {target: label, task: classification, test_rows: 0.5}
  Table 4, wholesale:
    data: uci/wholesale.csv
    published: {voaskf: 0.71, askf-ovr: 0.72, 5-NN: 0.62}
    source: It is UCI's Wholesale Customers (set 292, with the region as its label), with the class in the column `label`.
    <<: *halves
  Table 4, vertebral:
    data: uci/vertebral.csv
    published: {voaskf: 0.79, askf-ovr: 0.82, 5-NN: 0.76}
    source: It is UCI's Vertebral Column (set 212, with three classes), with the class in the column `label`.
    <<: *halves
  Table 4, glass:
    data: uci/glass.csv
    published: {voaskf: 0.68, askf-ovr: 0.7, 5-NN: 0.64}
    source: It is UCI's Glass Identification (set 42, without its ids), with the class in the column `label`.
    <<: *halves
  Table 4, vehicle:
    data: uci/vehicle.csv
    published: {voaskf: 0.74, askf-ovr: 0.76, 5-NN: 0.69}
    source: It is UCI's Vehicle Silhouettes (set 149), with the class in the column `label`.
    <<: *halves
  Table 4, user_knowledge:
    data: uci/user_knowledge.csv
    published: {voaskf: 0.87, askf-ovr: 0.86, 5-NN: 0.8}
    source: It is UCI's User Knowledge Modeling (set 257, training and test rows together), with the class in the column `label`.
    <<: *halves
