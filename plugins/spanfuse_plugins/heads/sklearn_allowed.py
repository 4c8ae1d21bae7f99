"""The classes and parameters of scikit-learn that a spec may name.

Whatever value a spec gives them, these run none of its code and touch no file. What a later scikit-learn adds
is refused until someone has read it and listed it here.
"""

import re
from functools import cache
from inspect import signature

_CLASSES = """
    ARDRegression AdaBoostClassifier AdaBoostRegressor AdditiveChi2Sampler BaggingClassifier
    BaggingRegressor BayesianRidge BernoulliNB BernoulliRBM Binarizer BisectingKMeans CCA
    CalibratedClassifierCV CategoricalNB ColumnTransformer ComplementNB DecisionTreeClassifier
    DecisionTreeRegressor DictionaryLearning DummyClassifier DummyRegressor ElasticNet ElasticNetCV
    EmpiricalCovariance ExtraTreeClassifier ExtraTreeRegressor ExtraTreesClassifier ExtraTreesRegressor
    FactorAnalysis FastICA FeatureAgglomeration FeatureUnion FixedThresholdClassifier FunctionTransformer
    GammaRegressor GaussianNB GaussianProcessClassifier GaussianProcessRegressor GaussianRandomProjection
    GenericUnivariateSelect GradientBoostingClassifier GradientBoostingRegressor GraphicalLasso
    GraphicalLassoCV GridSearchCV HalvingGridSearchCV HalvingRandomSearchCV HistGradientBoostingClassifier
    HistGradientBoostingRegressor HuberRegressor IncrementalPCA Isomap IsotonicRegression IterativeImputer
    KBinsDiscretizer KMeans KNNImputer KNeighborsClassifier KNeighborsRegressor KNeighborsTransformer
    KernelCenterer KernelPCA KernelRidge LabelBinarizer LabelPropagation LabelSpreading Lars LarsCV Lasso
    LassoCV LassoLars LassoLarsCV LassoLarsIC LatentDirichletAllocation LedoitWolf
    LinearDiscriminantAnalysis LinearRegression LinearSVC LinearSVR LocallyLinearEmbedding
    LogisticRegression LogisticRegressionCV MLPClassifier MLPRegressor MaxAbsScaler MinCovDet MinMaxScaler
    MiniBatchDictionaryLearning MiniBatchKMeans MiniBatchNMF MiniBatchSparsePCA MissingIndicator
    MultiOutputRegressor MultiTaskElasticNet MultiTaskElasticNetCV MultiTaskLasso MultiTaskLassoCV
    MultinomialNB NMF NearestCentroid NearestNeighbors NeighborhoodComponentsAnalysis Normalizer NuSVC NuSVR
    Nystroem OAS OneHotEncoder OneVsOneClassifier OneVsRestClassifier OrdinalEncoder
    OrthogonalMatchingPursuit OrthogonalMatchingPursuitCV OutputCodeClassifier PCA PLSCanonical
    PLSRegression PLSSVD PassiveAggressiveClassifier PassiveAggressiveRegressor Perceptron Pipeline
    PoissonRegressor PolynomialCountSketch PolynomialFeatures PowerTransformer QuadraticDiscriminantAnalysis
    QuantileRegressor QuantileTransformer RANSACRegressor RBFSampler RFE RFECV RadiusNeighborsClassifier
    RadiusNeighborsRegressor RadiusNeighborsTransformer RandomForestClassifier RandomForestRegressor
    RandomTreesEmbedding RandomizedSearchCV RegressorChain Ridge RidgeCV RidgeClassifier RidgeClassifierCV
    RobustScaler SGDClassifier SGDRegressor SVC SVR SelectFdr SelectFpr SelectFromModel SelectFwe
    SelectKBest SelectPercentile SelfTrainingClassifier SequentialFeatureSelector ShrunkCovariance
    SimpleImputer SkewedChi2Sampler SparseCoder SparsePCA SparseRandomProjection SplineTransformer
    StackingClassifier StackingRegressor StandardScaler TargetEncoder TfidfTransformer TheilSenRegressor
    TransformedTargetRegressor TruncatedSVD TunedThresholdClassifierCV TweedieRegressor VarianceThreshold
    VotingClassifier VotingRegressor
"""
_PARAMETERS = """
    C Cs U_init V_init accept_sparse activation add_indicator aggressive_elimination algorithm alpha alpha_1
    alpha_2 alpha_H alpha_W alpha_init alpha_per_target alphas assume_centered average batch_size beta_1
    beta_2 beta_loss binarize bisecting_strategy block_size bootstrap bootstrap_features break_ties
    cache_size categorical_features categories ccp_alpha check_inverse class_prior class_weight clip
    code_init code_size coef0 compute_distances compute_full_tree compute_inverse_components compute_labels
    compute_score connectivity constant copy copy_X copy_X_train copy_x covariance covariance_estimator
    criterion cv decision_function_shape degree dense_output density dict_init dictionary direction
    distance_threshold doc_topic_prior drop dtype dual early_stopping eigen_solver encode
    encoded_missing_value enet_tol ensemble eps epsilon error_on_new error_score estimator estimators eta0
    evaluate_every extrapolation factor feature_name_combiner feature_names_out feature_range features
    fill_value final_estimator fit_algorithm fit_intercept fit_inverse_transform fit_path fit_prior
    flatten_transform force_alpha force_int_remainder_cols forget_factor fresh_restarts
    fresh_restarts_max_iter fun gamma gcv_mode handle_missing handle_unknown hessian_tol hidden_layer_sizes
    ignore_implicit_zeros imputation_order include_bias increasing init init_size initial_strategy
    interaction_cst interaction_only intercept_scaling iterated_power jitter k k_best keep_empty_features
    kernel knots l1_ratio l1_ratios l2_regularization lambda_1 lambda_2 lambda_init leaf_size learning_decay
    learning_method learning_offset learning_rate learning_rate_init link linkage loss max_bins
    max_categories max_depth max_doc_update_iter max_features max_fun max_iter max_iter_predict
    max_leaf_nodes max_n_alphas max_no_improvement max_resources max_samples max_skips max_subpopulation
    max_trials max_value mean_change_tol method metric min_categories min_features_to_select min_frequency
    min_impurity_decrease min_resources min_samples min_samples_leaf min_samples_split min_value
    min_weight_fraction_leaf missing_values mode modified_tol momentum monotonic_cst multi_class n_alphas
    n_bins n_candidates n_clusters n_components n_estimators n_features_to_select n_init n_iter
    n_iter_no_change n_jobs n_knots n_nearest_features n_neighbors n_nonzero_coefs n_oversamples n_quantiles
    n_refinements n_restarts_optimizer n_subsamples n_targets neg_label neighbors_algorithm
    nesterovs_momentum noise_variance noise_variance_init norm norm_order normalize_y nu oob_score optimizer
    order out_of_bounds outlier_label output_distribution p param param_distributions param_grid passthrough
    path_method penalty percentile perp_tol positive positive_code positive_dict power
    power_iteration_normalizer power_t precompute prefit priors probability quantile quantile_method
    quantile_range radius random_state reassignment_ratio refit reg reg_param regressor remainder
    remove_zero_eig residual_threshold resource response_method return_train_score ridge_alpha rotation
    sample_interval sample_posterior sample_steps scale scoring selection shrink_threshold shrinkage
    shrinking shuffle skewedness skip_complete smooth smooth_idf solver sparse sparse_output
    sparse_threshold split_sign splitter stack_method standardize step steps stop_n_inliers stop_probability
    stop_score store_covariance store_cv_results store_precision strategy sublinear_tf subsample
    support_fraction svd_method svd_solver target_type threshold threshold_lambda thresholds tol
    topic_word_prior total_samples transform_algorithm transform_alpha transform_max_iter
    transform_n_nonzero_coefs transformer transformer_list transformer_weights transformers unit_variance
    unknown_value use_idf use_legacy_attributes validate validation_fraction var_smoothing verbose
    verbose_feature_names_out voting w_init warm_start weights whiten whiten_solver with_centering with_mean
    with_scaling with_std y_max y_min
"""
CLASSES, _FREE = frozenset(_CLASSES.split()), frozenset(_PARAMETERS.split())
# scikit-learn passes these on unread, so every key and text in them must match.
_RESTRICTED = {
    "importance_getter": r"[a-zA-Z]\w*(\.[a-zA-Z]\w*)*",
    "kernel_params": "gamma|degree|coef0",
    "metric_params": "p|w|V|VI",
}
_ADVICE = {
    "memory": "it would read pickles from a folder",
    "pos_label": "a head sees the classes by number. Leave it out, and the second class is the positive one",
}


@cache
def allowed_classes() -> dict[str, type]:
    from sklearn.utils import all_estimators

    return {name: cls for name, cls in all_estimators() if name in CLASSES}


def check_parameter(path: str, value: object) -> None:
    """Refuse a value, or a search's list of values, for a parameter that is not known to be safe.

    In a path such as `svc__C`, a word that no class has as a parameter can only be the name of a step.
    """
    values = value if isinstance(value, list) else [value]
    if path.split("__")[-1] == "class_weight" and any(isinstance(one, dict) for one in values):
        raise ValueError(
            "a head sees the classes by number, so give the weights by label to Classifier(class_weight=...)"
        )
    for name in sorted(_known_parameters().intersection(path.split("__")) - _FREE):
        if name not in _RESTRICTED or not all(re.fullmatch(_RESTRICTED[name], one) for one in _texts(value)):
            why = _ADVICE.get(name, "it is not known to be safe. `evaluate` takes any estimator as it is")
            raise ValueError(f"a spec cannot set `{name}` to {value!r}: {why}")


@cache
def _known_parameters() -> frozenset[str]:
    return frozenset(name for cls in allowed_classes().values() for name in signature(cls).parameters)


def _texts(value: object) -> list[str]:
    if isinstance(value, dict):
        return _texts([*value, *value.values()])
    if isinstance(value, list):
        return [text for one in value for text in _texts(one)]
    return [value] if isinstance(value, str) else []
