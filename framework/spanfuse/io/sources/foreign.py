"""Formats that no reader takes. Each is refused by its name, with the Python that loads it."""

from pathlib import Path
from typing import NamedTuple

from spanfuse.contracts.reader import File
from spanfuse.errors import DataError


class Format(NamedTuple):
    name: str
    suffixes: str
    mark: bytes | None
    """A pattern for the first bytes."""
    loader: str


_FORMATS = (
    Format("a loom file", ".loom", None, "anndata.io.read_loom(path)"),
    Format("Seurat's h5Seurat", ".h5seurat", None, "h5py.File(path)"),
    Format(
        "an HDF5 file", "", rb"\x89HDF\r\n", "h5py.File(path) or, if it is from 10x, scanpy.read_10x_h5(path)"
    ),
    Format("a NetCDF file", "", rb"CDF[\1\2\5]", "xarray.open_dataset(path).to_dataframe()"),
    Format(
        "a pickle, which can run any code",
        ".pkl .pickle",
        rb"\x80[\2-\5]",
        "pandas.read_pickle(path), if you trust it",
    ),
    Format("a joblib file, which can run any code", ".joblib", None, "joblib.load(path), if you trust it"),
    Format("a PyTorch file", ".pt .pth", None, "torch.load(path, weights_only=True)"),
    Format(
        "R's qs",
        ".qs .qs2",
        rb"\x0b\x0e\x0a[\x0c\xc1]",
        "spanfuse.read('x.rds'), after saveRDS(qs::qread(path), 'x.rds') in R",
    ),
    Format("a VCF file", ".bcf", rb"##fileformat=VCF|BCF\x02", "allel.read_vcf(path)"),
    Format("PLINK's bed", "", rb"\x6c\x1b\x01", "bed_reader.open_bed(path).read()"),
    Format("a file of aligned reads", ".cram", rb"BAM\x01|@HD\tVN:|@SQ\tSN:", "pysam.AlignmentFile(path)"),
    Format(
        "a FASTA file",
        ".fasta .fa .faa .fna",
        rb">.*\n[A-Za-z*-]{12,}\r?\n",
        "Bio.SeqIO.parse(path, 'fasta')",
    ),
    Format("a FASTQ file", ".fastq .fq", rb"@.*\n[A-Za-z.]+\r?\n\+", "Bio.SeqIO.parse(path, 'fastq')"),
    Format(
        "a GFF or GTF file",
        ".gff .gff3 .gtf",
        rb"##gff-version",
        "pyranges.read_gff3(path) or read_gtf(path)",
    ),
    Format("a Newick tree", ".nwk .newick", None, "Bio.Phylo.read(path, 'newick')"),
    Format(
        "GEO's SOFT",
        "",
        rb"\^(DATABASE|SERIES|DATASET|PLATFORM|SAMPLE) = ",
        "GEOparse.get_GEO(filepath=path)",
    ),
    Format("a QIIME 2 artifact", ".qza", None, "qiime2.Artifact.load(path).view(pandas.DataFrame)"),
    Format("an mzML file", ".mzml", rb"(?s:<.*<(indexed)?mzML\b)", "pyteomics.mzml.read(path)"),
    Format("an mzXML file", ".mzxml", None, "pyteomics.mzxml.read(path)"),
    Format("an mzTab file", ".mztab", rb"MTD\tmzTab-version", "pyteomics.mztab.MzTab(path)"),
    Format("an MGF file", ".mgf", rb"BEGIN IONS", "pyteomics.mgf.read(path)"),
    Format("a JCAMP-DX spectrum", ".jdx", rb"##TITLE=.*\n##JCAMP", "jcamp.jcamp_readfile(path)"),
    Format("an FCS file", "", rb"FCS\d\.\d  ", "fcsparser.parse(path)"),
    Format("an EDF recording", ".edf .bdf", None, "mne.io.read_raw(path).to_data_frame()"),
    Format("a NIfTI image", ".nii", None, "nibabel.load(path).get_fdata()"),
    Format("a DICOM image", "", rb"(?s:.{128})DICM", "pydicom.dcmread(path).pixel_array"),
    Format("an image", "", rb"\x89PNG|\xff\xd8\xff|II\*\0|MM\0\*", "numpy.asarray(PIL.Image.open(path))"),
    Format("an SQLite database", "", rb"SQLite format 3\0", "pandas.read_sql(query, sqlite3.connect(path))"),
    Format("an ORC file", ".orc", None, "pandas.read_orc(path)"),
    Format("a tar archive", "", rb"(?s:.{257})ustar[\0 ]", "tarfile.open(path).extractall(filter='data')"),
    Format("an HTML page", "", rb"\s*<(?i:!doctype html|html|table)\b", "pandas.read_html(path)[0]"),
    Format("an XML file", "", rb"\s*<\?xml\s", "pandas.read_xml(path)"),
    Format("JSON Lines", ".jsonl .ndjson", rb'\{".*\}\r?\n\{"', "pandas.read_json(path, lines=True)"),
    Format("a JSON file", ".json", rb'\s*(\[\s*)?\{\s*"|\s*\[\s*\[', "pandas.read_json(path)"),
)
_FOLDERS = (
    ("a Zarr store", ("zarr.json", ".zgroup", ".zarray"), "anndata.read_zarr(path) or zarr.open(path)"),
    ("a folder of 10x's Matrix Market files", ("*matrix.mtx*",), "scanpy.read_10x_mtx(path)"),
)


def refuse_foreign(file: File) -> None:
    """Refuse the file if its ending or its first bytes are those of such a format."""
    for one in _FORMATS:
        if file.suffix in one.suffixes.split() or file.begins_with(one.mark):
            raise _refusal(one.name, one.loader)


def refuse_folder(path: Path) -> None:
    """Refuse the folder if a file in it shows it to be of such a format."""
    for name, patterns, loader in _FOLDERS:
        if any(any(path.glob(pattern)) for pattern in patterns):
            raise _refusal(name, loader)


def _refusal(name: str, loader: str) -> DataError:
    return DataError(
        f"it is {name}. There is no reader for that, so load it in Python by {loader}. The estimators take "
        "a DataFrame or an array, and `read` takes an AnnData"
    )
