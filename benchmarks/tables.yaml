# The default beside an SVM and a forest on ordinary tables.
data:
  - uci/image_segmentation.csv
  - uci/wholesale.csv
  - uci/vertebral.csv
  - uci/glass.csv
  - uci/vehicle.csv
  - uci/user_knowledge.csv
  - iris
  - wine
  - breast_cancer
specs:
  askf: askf
  svc: svc
  random forest: {head: {use: sklearn, estimator: RandomForest}}
