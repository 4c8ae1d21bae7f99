# The test scores of WBSNN's paper, in its Tables 2 to 56: accuracy, or R² for a quantity.
# A published figure is the best of that gate's runs in the table. The paper's perceptrons are its own.
# The generated sets follow the paper's description, so they are not its rows. Each has 5,000 test rows.
# Tables 7, 12, 26 and 37, which repeat one setting with twenty seeds, are left out.
specs:
  wbsnn: wbsnn
  alpha_k: {extends: wbsnn, head: {gate: alpha_k_shared}}
  mlp: mlp
data:
  Table 2, CIFAR-100, d = 10, n = 3000:
    <<: &cifar
      data: cifar100-30-classes.npz
      task: classification
      test_rows: 0.2
      source: >-
        It is 500 images from each of 30 classes of CIFAR-100 (Krizhevsky), as the arrays X, with each one's
        features from a frozen ResNet-18 at 64 x 64 pixels in a row, and y.
    training_rows: 3000
    overrides: &pca-10 {encoders: [{use: pca, n_components: 10, whiten: true}]}
    published: {wbsnn: 0.4657, alpha_k: 0.3343, mlp: 0.5173}
  Table 3, CIFAR-100, d = 20, n = 5000:
    <<: *cifar
    training_rows: 5000
    overrides: &pca-20 {encoders: [{use: pca, n_components: 20, whiten: true}]}
    published: {wbsnn: 0.5817, alpha_k: 0.4097, mlp: 0.617}
  Table 4, gas drift, d = 5, n = 1600:
    <<: &gas
      data: gas-drift.npz
      task: classification
      in_order: true
      test_rows: 0.2
      source: >-
        It is UCI's Gas Sensor Array Drift, with its ten batches in order of time, as the arrays X (128
        columns) and y.
    training_rows: 1600
    overrides: &scaled-pca-5 {encoders: [standardize, {use: pca, n_components: 5, whiten: true}]}
    published: {wbsnn: 0.6014, alpha_k: 0.5917, mlp: 0.5187}
  Table 5, gas drift, d = 10, n = 3000:
    <<: *gas
    training_rows: 3000
    overrides: &scaled-pca-10 {encoders: [standardize, {use: pca, n_components: 10, whiten: true}]}
    published: {wbsnn: 0.6797, alpha_k: 0.6643, mlp: 0.67}
  Table 6, gas drift, d = 15:
    <<: *gas
    overrides: &scaled-pca-15 {encoders: [standardize, {use: pca, n_components: 15, whiten: true}]}
    published: {wbsnn: 0.6438, alpha_k: 0.6201, mlp: 0.5737}
  Table 8, IMDb, d = 10, n = 2000:
    <<: &imdb
      data: "imdb-glove.npz:X_train"
      target: "imdb-glove.npz:y_train"
      test: "imdb-glove.npz:X_test"
      test_target: "imdb-glove.npz:y_test"
      task: classification
      source: >-
        It is the Large Movie Review Dataset (Maas and others), as the arrays X_train, y_train, X_test and
        y_test, with the mean of each review's GloVe vectors of 100 values in a row.
    training_rows: 2000
    overrides: *scaled-pca-10
    published: {wbsnn: 0.75, alpha_k: 0.7475, mlp: 0.7025}
  Table 9, IMDb, d = 20, n = 4000:
    <<: *imdb
    training_rows: 4000
    overrides: &scaled-pca-20 {encoders: [standardize, {use: pca, n_components: 20, whiten: true}]}
    published: {wbsnn: 0.7738, alpha_k: 0.77, mlp: 0.7087}
  Table 10, IMDb, d = 50, n = 10000:
    <<: *imdb
    training_rows: 10000
    overrides: &scaled-pca-50 {encoders: [standardize, {use: pca, n_components: 50, whiten: true}]}
    published: {wbsnn: 0.768, alpha_k: 0.767, mlp: 0.7015}
  Table 11, IMDb, d = 50:
    <<: *imdb
    overrides: *scaled-pca-50
    published: {wbsnn: 0.7932, alpha_k: 0.7904, mlp: 0.7586}
  Table 13, MNIST, d = 5, n = 2000:
    <<: &mnist
      data: "mnist.npz:X_train"
      target: "mnist.npz:y_train"
      test: "mnist.npz:X_test"
      test_target: "mnist.npz:y_test"
      task: classification
      source: >-
        It is MNIST (LeCun, Cortes and Burges), as the arrays X_train, y_train, X_test and y_test, with each
        image's pixels in a row.
    training_rows: 2000
    overrides: &pca-5 {encoders: [{use: pca, n_components: 5, whiten: true}]}
    published: {wbsnn: 0.7225, alpha_k: 0.715, mlp: 0.68}
  Table 14, MNIST, d = 15, n = 5000:
    <<: *mnist
    training_rows: 5000
    overrides: &pca-15 {encoders: [{use: pca, n_components: 15, whiten: true}]}
    published: {wbsnn: 0.955, alpha_k: 0.941, mlp: 0.926}
  Table 15, MNIST, d = 30, n = 10000:
    <<: *mnist
    training_rows: 10000
    overrides: &pca-30 {encoders: [{use: pca, n_components: 30, whiten: true}]}
    published: {wbsnn: 0.9605, alpha_k: 0.9185, mlp: 0.9525}
  Table 16, noisy classes, d = 5, n = 1500:
    data: noisy-classes(n_samples=6500)
    task: classification
    test_rows: 5000
    overrides: *scaled-pca-5
    published: {wbsnn: 0.7533, alpha_k: 0.7433, mlp: 0.7367}
  Table 17, noisy classes, d = 10, n = 2000:
    data: noisy-classes(n_samples=7000)
    task: classification
    test_rows: 5000
    overrides: *scaled-pca-10
    published: {wbsnn: 0.775, alpha_k: 0.78, mlp: 0.7825}
  Table 18, noisy classes, d = 10, n = 8000:
    data: noisy-classes(n_samples=13000)
    task: classification
    test_rows: 5000
    overrides: *scaled-pca-10
    published: {wbsnn: 0.7681, alpha_k: 0.7625, mlp: 0.7563}
  Table 19, noisy classes, d = 5, n = 12000:
    data: noisy-classes(n_samples=17000)
    task: classification
    test_rows: 5000
    overrides: *scaled-pca-5
    published: {wbsnn: 0.7647, alpha_k: 0.762, mlp: 0.757}
  Table 20, noisy classes, d = 20, n = 12000:
    data: noisy-classes(n_samples=17000)
    task: classification
    test_rows: 5000
    overrides: *scaled-pca-20
    published: {wbsnn: 0.767, alpha_k: 0.767, mlp: 0.7657}
  Table 21, FI-2010, d = 10, n = 1000:
    <<: &orders
      data: fi-2010.npz
      task: classification
      in_order: true
      test_rows: 0.2
      source: >-
        It is the FI-2010 limit order book benchmark (Ntakaris and others), in order of time, as the arrays X,
        with the normalised features, and y, with the movement of the price.
    training_rows: 1000
    overrides: *scaled-pca-10
    published: {wbsnn: 0.4583, alpha_k: 0.4761, mlp: 0.4696}
  Table 22, FI-2010, d = 20, n = 2000:
    <<: *orders
    training_rows: 2000
    overrides: *scaled-pca-20
    published: {wbsnn: 0.4875, alpha_k: 0.4906, mlp: 0.4574}
  Table 23, FI-2010, d = 40, n = 2000:
    <<: *orders
    training_rows: 2000
    overrides: &scaled-pca-40 {encoders: [standardize, {use: pca, n_components: 40, whiten: true}]}
    published: {wbsnn: 0.4467, alpha_k: 0.4634, mlp: 0.5164}
  Table 24, FI-2010, d = 20, n = 10000:
    <<: *orders
    training_rows: 10000
    overrides: *scaled-pca-20
    published: {wbsnn: 0.6183, alpha_k: 0.6196, mlp: 0.5819}
  Table 25, FI-2010, d = 20, n = 30000:
    <<: *orders
    training_rows: 30000
    overrides: *scaled-pca-20
    published: {wbsnn: 0.6506, alpha_k: 0.6472, mlp: 0.5874}
  Table 27, PM2.5, n = 1000:
    <<: &air
      data: beijing/prsa_12_stations.csv.gz
      target: PM2.5
      task: regression
      views: {weather: [TEMP, PRES, DEWP, WSPM]}
      drop_rest: true
      test_rows: 0.2
      source: >-
        It is UCI's Beijing Multi-Site Air Quality (set 501), with the twelve stations in one table, in order
        of time.
    in_order: true
    training_rows: 1000
    overrides: &scaled {encoders: [standardize]}
    published: {wbsnn: 0.2844, alpha_k: 0.2589, mlp: 0.2567}
  Table 28, PM2.5, n = 3000:
    <<: *air
    in_order: true
    training_rows: 3000
    overrides: *scaled
    published: {wbsnn: 0.3002, alpha_k: 0.2856, mlp: 0.3035}
  Table 29, PM2.5, n = 10000:
    <<: *air
    in_order: true
    training_rows: 10000
    overrides: *scaled
    published: {wbsnn: 0.3324, alpha_k: 0.3231, mlp: 0.3366}
  Table 30, PM2.5, n = 3000:
    <<: *air
    training_rows: 3000
    overrides: *scaled
    published: {wbsnn: 0.2772, alpha_k: 0.2547, mlp: 0.2919}
  Table 31, PM2.5, n = 10000:
    <<: *air
    training_rows: 10000
    overrides: *scaled
    published: {wbsnn: 0.3108, alpha_k: 0.3048, mlp: 0.3275}
  Table 32, ISOLET, d = 5, n = 2000:
    <<: &isolet
      data: "isolet.npz:X_train"
      target: "isolet.npz:y_train"
      test: "isolet.npz:X_test"
      test_target: "isolet.npz:y_test"
      task: classification
      source: >-
        It is UCI's ISOLET (set 54), as the arrays X_train, y_train, X_test and y_test.
    training_rows: 2000
    overrides: *scaled-pca-5
    published: {wbsnn: 0.6475, alpha_k: 0.6375, mlp: 0.6425}
  Table 33, ISOLET, d = 10, n = 4000:
    <<: *isolet
    training_rows: 4000
    overrides: *scaled-pca-10
    published: {wbsnn: 0.7712, alpha_k: 0.7525, mlp: 0.7625}
  Table 34, ISOLET, d = 5:
    <<: *isolet
    overrides: *scaled-pca-5
    published: {wbsnn: 0.653, alpha_k: 0.6369, mlp: 0.6555}
  Table 35, ISOLET, d = 20:
    <<: *isolet
    overrides: *scaled-pca-20
    published: {wbsnn: 0.8999, alpha_k: 0.8813, mlp: 0.898}
  Table 36, ISOLET, d = 35:
    <<: *isolet
    overrides: &scaled-pca-35 {encoders: [standardize, {use: pca, n_components: 35, whiten: true}]}
    published: {wbsnn: 0.9243, alpha_k: 0.7402, mlp: 0.932}
  Table 38, roll as waves, 5 classes, n = 800:
    data: swiss-roll(n_samples=5800, n_classes=5)
    task: classification
    test_rows: 5000
    overrides: &waves-20-pca-10 {encoders: [{use: random-fourier, width: 20, bandwidth: 5}, {use: pca, n_components: 10, whiten: true}]}
    published: {wbsnn: 0.95, alpha_k: 0.9375, mlp: 0.875}
  Table 39, roll as waves, 5 classes, n = 30000:
    data: swiss-roll(n_samples=35000, n_classes=5)
    task: classification
    test_rows: 5000
    overrides: &waves-30-pca-15 {encoders: [{use: random-fourier, width: 30, bandwidth: 5}, {use: pca, n_components: 15, whiten: true}]}
    published: {wbsnn: 0.961, alpha_k: 0.9598, mlp: 0.9628}
  Table 40, roll as waves, 20% wrong labels, n = 400:
    data: swiss-roll(n_samples=5400, n_classes=10, label_noise=0.2)
    task: classification
    test_rows: 5000
    overrides: *waves-20-pca-10
    published: {wbsnn: 0.6875, alpha_k: 0.675, mlp: 0.7125}
  Table 41, roll as waves, 20% wrong labels, n = 800:
    data: swiss-roll(n_samples=5800, n_classes=10, label_noise=0.2)
    task: classification
    test_rows: 5000
    overrides: *waves-20-pca-10
    published: {wbsnn: 0.7312, alpha_k: 0.7438, mlp: 0.6813}
  Table 42, roll as waves, 20% wrong labels, n = 1000:
    data: swiss-roll(n_samples=6000, n_classes=10, label_noise=0.2)
    task: classification
    test_rows: 5000
    overrides: &waves-20-pca-15 {encoders: [{use: random-fourier, width: 20, bandwidth: 5}, {use: pca, n_components: 15, whiten: true}]}
    published: {wbsnn: 0.735, alpha_k: 0.75, mlp: 0.715}
  Table 43, 4 rolls as waves, n = 2000:
    data: swiss-roll(n_samples=7000, n_classes=10, n_rolls=4)
    task: classification
    test_rows: 5000
    overrides: *waves-20-pca-10
    published: {wbsnn: 0.945, alpha_k: 0.94, mlp: 0.925}
  Table 44, 4 rolls as waves, n = 20000:
    data: swiss-roll(n_samples=25000, n_classes=10, n_rolls=4)
    task: classification
    test_rows: 5000
    overrides: *waves-30-pca-15
    published: {wbsnn: 0.972, alpha_k: 0.9667, mlp: 0.9702}
  Table 45, roll as waves, angle, n = 1000:
    data: swiss-roll-angle(n_samples=6000)
    task: regression
    test_rows: 5000
    overrides: *waves-20-pca-10
    published: {wbsnn: 0.7791, alpha_k: 0.7803, mlp: 0.781}
  Table 46, roll as waves, angle, n = 20000:
    data: swiss-roll-angle(n_samples=25000)
    task: regression
    test_rows: 5000
    overrides: *waves-30-pca-15
    published: {wbsnn: 0.7775, alpha_k: 0.8309, mlp: 0.8653}
  Table 47, roll as products, noise 0.2, d = 10, n = 10000:
    data: swiss-roll(n_samples=15000, n_classes=10, noise=0.2, n_spurious=6)
    task: classification
    test_rows: 5000
    views: &roll-beside-noise {roll: 1-3, spurious: 4-9}
    overrides: &products-pca-10 {encoders: [{use: polynomial, views: roll}, {use: pca, n_components: 10, whiten: true, pool: true}]}
    published: {wbsnn: 0.9805, mlp: 0.9815}
  Table 48, roll as products, noise 0.5, d = 10, n = 5000:
    data: swiss-roll(n_samples=10000, n_classes=10, noise=0.5, n_spurious=6)
    task: classification
    test_rows: 5000
    views: *roll-beside-noise
    overrides: *products-pca-10
    published: {wbsnn: 0.953, mlp: 0.955}
  Table 49, roll as products, noise 0.5, d = 15, n = 5000:
    data: swiss-roll(n_samples=10000, n_classes=10, noise=0.5, n_spurious=6)
    task: classification
    test_rows: 5000
    views: *roll-beside-noise
    overrides: &products-pca-15 {encoders: [{use: polynomial, views: roll}, {use: pca, n_components: 15, whiten: true, pool: true}]}
    published: {wbsnn: 0.936, mlp: 0.938}
  Table 50, roll as products, noise 0.8, d = 5, n = 500:
    data: swiss-roll(n_samples=5500, n_classes=10, noise=0.8, n_spurious=6)
    task: classification
    test_rows: 5000
    views: *roll-beside-noise
    overrides: &products-pca-5 {encoders: [{use: polynomial, views: roll}, {use: pca, n_components: 5, whiten: true, pool: true}]}
    published: {wbsnn: 0.96, mlp: 0.95}
  Table 51, roll in thirds, n = 10000:
    data: swiss-roll(n_samples=15000)
    task: classification
    test_rows: 5000
    overrides: *scaled
    published: {wbsnn: 0.9935, alpha_k: 0.9935, mlp: 0.993}
  Table 52, roll, 10% wrong labels, n = 500:
    data: swiss-roll(n_samples=5500, n_classes=10, label_noise=0.1)
    task: classification
    test_rows: 5000
    overrides: *scaled
    published: {wbsnn: 0.91, alpha_k: 0.91, mlp: 0.46}
  Table 53, roll, 10% wrong labels, n = 1000:
    data: swiss-roll(n_samples=6000, n_classes=10, label_noise=0.1)
    task: classification
    test_rows: 5000
    overrides: *scaled
    published: {wbsnn: 0.915, alpha_k: 0.915, mlp: 0.875}
  Table 54, 3 rolls, n = 20000:
    data: swiss-roll(n_samples=25000, n_classes=10, n_rolls=3)
    task: classification
    test_rows: 5000
    overrides: *scaled
    published: {wbsnn: 0.9868, alpha_k: 0.986, mlp: 0.987}
  Table 55, roll, angle, n = 2000:
    data: swiss-roll-angle(n_samples=7000)
    task: regression
    test_rows: 5000
    overrides: *scaled
    published: {wbsnn: 0.9685, alpha_k: 0.9857, mlp: 0.966}
  Table 56, roll, angle, n = 10000:
    data: swiss-roll-angle(n_samples=15000)
    task: regression
    test_rows: 5000
    overrides: *scaled
    published: {wbsnn: 0.9378, alpha_k: 0.9606, mlp: 0.9877}
