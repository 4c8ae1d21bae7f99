"""The entry point that registers the built-ins."""

from spanfuse.api import Component, hookimpl
from spanfuse_plugins.ahse.adaboost import AdaBoost
from spanfuse_plugins.ahse.alignment import ConvexAlignment, LassoAlignment
from spanfuse_plugins.ahse.analyser import Analyser
from spanfuse_plugins.ahse.enhance import Enhance
from spanfuse_plugins.ahse.feature_priority import FeaturePriority
from spanfuse_plugins.ahse.flame import Flame
from spanfuse_plugins.ahse.forest import Forest
from spanfuse_plugins.ahse.parallel import Parallel
from spanfuse_plugins.ahse.plateau import Plateau
from spanfuse_plugins.ahse.schedules import Cosine, Exponential, Fixed, LinearDecay
from spanfuse_plugins.ahse.series import Series
from spanfuse_plugins.ahse.sparse_map import SparseMap
from spanfuse_plugins.codebooks.adaptive import Adaptive
from spanfuse_plugins.codebooks.fixed import Hadamard, OneHot, OneVsOne, OneVsRest, Simplex
from spanfuse_plugins.codebooks.ordinal import Ordinal
from spanfuse_plugins.codebooks.random import Dense, Sparse
from spanfuse_plugins.encoders.adjust import Adjust
from spanfuse_plugins.encoders.amounts import Clr, Log, TfIdf
from spanfuse_plugins.encoders.kernel_spectrum import KernelSpectrum
from spanfuse_plugins.encoders.lengths import Snv, UnitRows
from spanfuse_plugins.encoders.metric import Metric
from spanfuse_plugins.encoders.nystrom import Nystrom
from spanfuse_plugins.encoders.pad import Pad
from spanfuse_plugins.encoders.patches import Patches
from spanfuse_plugins.encoders.pca import Pca
from spanfuse_plugins.encoders.pick import Pick
from spanfuse_plugins.encoders.pls import Pls
from spanfuse_plugins.encoders.polynomial import PolynomialFeatures
from spanfuse_plugins.encoders.quantiles import Quantiles
from spanfuse_plugins.encoders.random_fourier import RandomFourier
from spanfuse_plugins.encoders.savgol import Savgol
from spanfuse_plugins.encoders.screen import Screen
from spanfuse_plugins.encoders.standardize import Standardize
from spanfuse_plugins.hardware.cuda_backend import AutoBackend, CudaBackend
from spanfuse_plugins.hardware.numpy_backend import NumpyBackend
from spanfuse_plugins.hardware.torch_backend import TorchBackend
from spanfuse_plugins.heads.boosted_trees import BoostedTrees
from spanfuse_plugins.heads.broad.ridge import RidgeHead
from spanfuse_plugins.heads.convex import Convex
from spanfuse_plugins.heads.fusion.boost import Boost
from spanfuse_plugins.heads.fusion.pruned import Pruned
from spanfuse_plugins.heads.fusion.select import Select
from spanfuse_plugins.heads.fusion.spot import Spot
from spanfuse_plugins.heads.fusion.vote import Vote
from spanfuse_plugins.heads.kernel.joint_svm import JointSvm
from spanfuse_plugins.heads.kernel.kernel_ridge import KernelRidgeHead
from spanfuse_plugins.heads.kernel.minimax_svm import MinimaxSvm
from spanfuse_plugins.heads.kernel.svm import Svm
from spanfuse_plugins.heads.neural.mlp import Mlp
from spanfuse_plugins.heads.sklearn_head import Sklearn
from spanfuse_plugins.heads.trees import Trees
from spanfuse_plugins.kernels.distance import Laplacian, Rbf
from spanfuse_plugins.kernels.inner_product import Linear, Polynomial, Tanh
from spanfuse_plugins.kernels.precomputed import Precomputed
from spanfuse_plugins.objectives import losses, penalties
from spanfuse_plugins.objectives.cox import Cox
from spanfuse_plugins.objectives.group import Group
from spanfuse_plugins.objectives.spectral import Spectral
from spanfuse_plugins.pretrained.encoder import Pretrained
from spanfuse_plugins.readers.annotated import AnnData
from spanfuse_plugins.readers.arff import Arff
from spanfuse_plugins.readers.biom import Biom
from spanfuse_plugins.readers.cbioportal import Cbioportal
from spanfuse_plugins.readers.delimited import Delimited
from spanfuse_plugins.readers.distances import Phylip
from spanfuse_plugins.readers.excel import Excel
from spanfuse_plugins.readers.expression import Gct, Geo
from spanfuse_plugins.readers.libsvm import Libsvm
from spanfuse_plugins.readers.matlab import Matlab
from spanfuse_plugins.readers.matrix_market import MatrixMarket
from spanfuse_plugins.readers.numpy_files import Numpy
from spanfuse_plugins.readers.parquet import Feather, Parquet
from spanfuse_plugins.readers.r_files import Rds
from spanfuse_plugins.readers.statistical import Sas, Spss, Stata
from spanfuse_plugins.solvers.barrier import Barrier
from spanfuse_plugins.solvers.conic import Clarabel, Scs
from spanfuse_plugins.solvers.fastest import Fastest
from spanfuse_plugins.solvers.fista import Fista
from spanfuse_plugins.solvers.margins.admm import Admm
from spanfuse_plugins.solvers.margins.smo import Smo
from spanfuse_plugins.solvers.neural.lightning import Lightning
from spanfuse_plugins.solvers.proximal.solver import Proximal
from spanfuse_plugins.solvers.ridge.cholesky import Cholesky
from spanfuse_plugins.wbsnn.encoder import Orbits
from spanfuse_plugins.wbsnn.head import Orbit
from spanfuse_plugins.wbsnn.interpolators import Pseudoinverse, RankOne, Relaxed
from spanfuse_plugins.wbsnn.samplers import KCentre, Stratified, Uniform
from spanfuse_plugins.wbsnn.shifts import Backward, Cyclic


@hookimpl
def spanfuse_components() -> list[type[Component]]:
    return [
        *(Standardize, KernelSpectrum, Nystrom, FeaturePriority, SparseMap, Enhance, Patches),
        *(Pca, RandomFourier, PolynomialFeatures, Pad, Metric, Screen, Quantiles, Pick, Pretrained),
        *(Log, Clr, TfIdf, UnitRows, Snv, Savgol, Pls, Orbits, Adjust),
        *(Rbf, Laplacian, Linear, Polynomial, Tanh, Precomputed),
        *(OneHot, OneVsRest, OneVsOne, Simplex, Hadamard, Dense, Sparse, Adaptive, Ordinal),
        *(MinimaxSvm, JointSvm, Svm, RidgeHead, Series, Parallel, Spot, Vote, Orbit, Mlp, Boost),
        *(KernelRidgeHead, Trees, BoostedTrees, Select, Sklearn, Convex, Pruned),
        *(losses.Squared, losses.Logistic, losses.Hinge, losses.SquaredHinge, losses.Huber, losses.Pinball),
        *(losses.EpsilonInsensitive, losses.Poisson, Cox),
        *(penalties.L1, penalties.L2, penalties.NonNegative, penalties.Agreement, penalties.Nuclear),
        *(penalties.Fused, Group, Spectral),
        *(Cyclic, Backward, Stratified, KCentre, Uniform, RankOne, Pseudoinverse, Relaxed),
        *(Exponential, Cosine, LinearDecay, Fixed, Analyser),
        *(Forest, LassoAlignment, ConvexAlignment, AdaBoost, Plateau, Flame),
        *(Smo, Admm, Cholesky, Fista, Barrier, Clarabel, Scs, Lightning, Proximal, Fastest),
        *(Delimited, Excel, Parquet, Numpy, Matlab, Arff, Libsvm),
        *(AnnData, Gct, Geo, Cbioportal, Biom, Rds, Spss, Stata, Sas, Feather, MatrixMarket, Phylip),
        *(NumpyBackend, TorchBackend, CudaBackend, AutoBackend),
    ]
