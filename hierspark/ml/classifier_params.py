"""The Params of `HierarchicalClassifier` and its Model, with their getters and setters.

They are the options of the `train` job, the decoding options of `predict`, and the names of the
output columns.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, Literal, TypeVar

from pyspark import keyword_only
from pyspark.ml.param import Param, Params, TypeConverters

from hierspark.ml.params import SharedParams, option_converter, to_text
from hierspark.options.prediction import DecodeOptions
from hierspark.options.training import TrainOptions
from hierspark.taxonomy import Taxonomy

Stage = TypeVar("Stage", bound="ClassifierParams")


def _to_features_col(value: Any) -> Any:
    """Convert as the option does, but keep one name as a string, as everywhere in MLlib."""
    if isinstance(value, str):
        return value
    return option_converter(TrainOptions, "features_col")(value)


class ClassifierParams(SharedParams):
    """The Params that the Estimator and its Model share."""

    textCol = Param(
        Params._dummy(),
        "textCol",
        "The columns of raw text; each gets its own vocabulary.",
        typeConverter=option_converter(TrainOptions, "text_col"),
    )
    featuresCol = Param(
        Params._dummy(),
        "featuresCol",
        "The columns of numbers, booleans, categories, vectors or arrays. With no textCol, the "
        "default is 'features'.",
        typeConverter=_to_features_col,
    )
    idCol = Param(
        Params._dummy(),
        "idCol",
        "The column that joins the rows to costsFrom.",
        typeConverter=option_converter(TrainOptions, "id_col"),
    )
    learner = Param(
        Params._dummy(),
        "learner",
        "The learner.",
        typeConverter=option_converter(TrainOptions, "learner"),
    )
    base = Param(
        Params._dummy(),
        "base",
        "Each node's classifier: svm (the default), logistic, naive-bayes, or a scikit-learn "
        "classifier or its import path.",
        typeConverter=TypeConverters.identity,
    )
    baseParam = Param(
        Params._dummy(),
        "baseParam",
        "The parameters of a scikit-learn base, each as KEY=VALUE.",
        typeConverter=option_converter(TrainOptions, "base_param"),
    )
    regulariser = Param(
        Params._dummy(),
        "regulariser",
        "For cost-svm: pull each node towards its parent (tree, the default), or towards zero.",
        typeConverter=option_converter(TrainOptions, "regulariser"),
    )
    maxCombination = Param(
        Params._dummy(),
        "maxCombination",
        "For split: the maximum number of siblings in one class (default: any number).",
        typeConverter=option_converter(TrainOptions, "max_combination"),
    )
    costsFrom = Param(
        Params._dummy(),
        "costsFrom",
        "The output of the cost-matrix job, to train on in place of exact costs.",
        typeConverter=option_converter(TrainOptions, "costs_from"),
    )
    costsCol = Param(
        Params._dummy(),
        "costsCol",
        "A column of your own costs: an array for each row, in index order.",
        typeConverter=option_converter(TrainOptions, "costs_col"),
    )
    c = Param(
        Params._dummy(),
        "c",
        "The weight of the loss against the regulariser (default: tuned).",
        typeConverter=option_converter(TrainOptions, "c"),
    )
    temperature = Param(
        Params._dummy(),
        "temperature",
        "The divisor of the scores before the softmax (default: a fitted calibration).",
        typeConverter=option_converter(TrainOptions, "temperature"),
    )
    wordNgrams = Param(
        Params._dummy(),
        "wordNgrams",
        "The range of word n-grams, or none (default: 1-2).",
        typeConverter=option_converter(TrainOptions, "word_ngrams"),
    )
    charNgrams = Param(
        Params._dummy(),
        "charNgrams",
        "The range of character n-grams, or none (default: 3-5).",
        typeConverter=option_converter(TrainOptions, "char_ngrams"),
    )
    termWeights = Param(
        Params._dummy(),
        "termWeights",
        "TF-IDF rows of unit length (the default), or raw counts.",
        typeConverter=option_converter(TrainOptions, "term_weights"),
    )
    maxFeatures = Param(
        Params._dummy(),
        "maxFeatures",
        "The number of most frequent terms to keep (default: 1048576).",
        typeConverter=option_converter(TrainOptions, "max_features"),
    )
    embed = Param(
        Params._dummy(),
        "embed",
        "A sentence encoder, by hub id or folder, whose embedding of the text joins the features.",
        typeConverter=option_converter(TrainOptions, "embed"),
    )
    nodeText = Param(
        Params._dummy(),
        "nodeText",
        "Whether to learn from the nodes' names, synonyms and descriptions too: auto or none.",
        typeConverter=option_converter(TrainOptions, "node_text"),
    )
    maxWeights = Param(
        Params._dummy(),
        "maxWeights",
        "About how many of the largest weights to keep (default: 25000000).",
        typeConverter=option_converter(TrainOptions, "max_weights"),
    )
    maxCategories = Param(
        Params._dummy(),
        "maxCategories",
        "The number of each column's most frequent categories to keep (default: 10000).",
        typeConverter=option_converter(TrainOptions, "max_categories"),
    )
    fillMissing = Param(
        Params._dummy(),
        "fillMissing",
        "Whether a null or NaN entry of a vector or array becomes the training mean.",
        typeConverter=option_converter(TrainOptions, "fill_missing"),
    )
    seed = Param(
        Params._dummy(),
        "seed",
        "The seed of everything random.",
        typeConverter=option_converter(TrainOptions, "seed"),
    )
    scratch = Param(
        Params._dummy(),
        "scratch",
        "A folder for working data that every executor can reach.",
        typeConverter=option_converter(TrainOptions, "scratch"),
    )
    taskMemory = Param(
        Params._dummy(),
        "taskMemory",
        "The megabytes of data that a training task may hold.",
        typeConverter=option_converter(TrainOptions, "task_memory"),
    )
    taskDisk = Param(
        Params._dummy(),
        "taskDisk",
        "The megabytes of local disk that a training task may use (default: 8000, or 0 on "
        "Databricks serverless).",
        typeConverter=option_converter(TrainOptions, "task_disk"),
    )
    decode = Param(
        Params._dummy(),
        "decode",
        "Predict the node of least expected loss, the most probable label, or the best child at "
        "each step (default: min-risk, but top-down for binarized and split).",
        typeConverter=option_converter(DecodeOptions, "decode"),
    )
    threshold = Param(
        Params._dummy(),
        "threshold",
        "Back off to the deepest ancestor that is at least this probable.",
        typeConverter=option_converter(DecodeOptions, "threshold"),
    )
    correctness = Param(
        Params._dummy(),
        "correctness",
        "Choose the threshold, so that this fraction of the predictions is the true label or an "
        "ancestor of it.",
        typeConverter=option_converter(DecodeOptions, "correctness"),
    )
    minMass = Param(
        Params._dummy(),
        "minMass",
        "Back off from nodes that hold less than this fraction of the training rows.",
        typeConverter=option_converter(DecodeOptions, "min_mass"),
    )
    leavesOnly = Param(
        Params._dummy(),
        "leavesOnly",
        "Whether to always predict a leaf.",
        typeConverter=option_converter(DecodeOptions, "leaves_only"),
    )
    topK = Param(
        Params._dummy(),
        "topK",
        "The number of most probable labels to add as topKCol.",
        typeConverter=option_converter(DecodeOptions, "top_k"),
    )
    scores = Param(
        Params._dummy(),
        "scores",
        "Whether to add scoresCol.",
        typeConverter=option_converter(DecodeOptions, "scores"),
    )
    pathCol = Param(
        Params._dummy(),
        "pathCol",
        "The output column of names from the top down; '' leaves it out.",
        typeConverter=to_text,
    )
    confidenceCol = Param(
        Params._dummy(),
        "confidenceCol",
        "The output column of the prediction's P(subtree); '' leaves it out.",
        typeConverter=to_text,
    )
    topKCol = Param(
        Params._dummy(), "topKCol", "The output column that topK adds.", typeConverter=to_text
    )
    precision = Param(
        Params._dummy(),
        "precision",
        "Add acceptedCol, so that this fraction of the accepted rows has exactly the right label.",
        typeConverter=option_converter(DecodeOptions, "precision"),
    )
    labelProbabilityCol = Param(
        Params._dummy(),
        "labelProbabilityCol",
        "The output column of the most probable label's probability; '' leaves it out.",
        typeConverter=to_text,
    )
    expectedLossCol = Param(
        Params._dummy(),
        "expectedLossCol",
        "The output column of the prediction's expected loss; '' leaves it out.",
        typeConverter=to_text,
    )
    acceptedCol = Param(
        Params._dummy(),
        "acceptedCol",
        "The output column that precision adds.",
        typeConverter=to_text,
    )

    @keyword_only
    def __init__(
        self,
        *,
        taxonomy: Taxonomy | None = None,
        labelCol: str = "label",
        labelSeparator: str | None = None,
        onInvalid: Literal["error", "skip"] = "error",
        weightCol: str | None = None,
        predictionCol: str = "prediction",
        scoresCol: str = "scores",
        textCol: str | Sequence[str] = (),
        featuresCol: str | Sequence[str] = (),
        idCol: str = "id",
        learner: Literal["one-vs-rest", "cost-svm", "binarized", "split"] = "one-vs-rest",
        base: Any = None,
        baseParam: str | Sequence[str] = (),
        regulariser: Literal["tree", "plain"] | None = None,
        maxCombination: int | None = None,
        costsFrom: str | os.PathLike[str] | None = None,
        costsCol: str | None = None,
        penalties: Any = None,
        c: float | None = None,
        temperature: float | None = None,
        wordNgrams: str | int | None = None,
        charNgrams: str | int | None = None,
        termWeights: Literal["tf-idf", "counts"] | None = None,
        maxFeatures: int | None = None,
        embed: str | os.PathLike[str] | None = None,
        nodeText: Literal["auto", "none"] = "auto",
        maxWeights: int | None = None,
        maxCategories: int | None = None,
        fillMissing: bool = False,
        seed: int = 0,
        scratch: str | os.PathLike[str] | None = None,
        taskMemory: float = 600.0,
        taskDisk: float | None = None,
        decode: Literal["min-risk", "most-likely", "top-down"] | None = None,
        threshold: float | None = None,
        correctness: float | None = None,
        minMass: float | None = None,
        precision: float | None = None,
        leavesOnly: bool = False,
        topK: int | None = None,
        scores: bool = False,
        pathCol: str = "path",
        confidenceCol: str = "confidence",
        topKCol: str = "top_k",
        labelProbabilityCol: str = "",
        expectedLossCol: str = "",
        acceptedCol: str = "accepted",
    ) -> None:
        super().__init__()
        self._setDefault(
            textCol=(),
            featuresCol=(),
            idCol="id",
            learner="one-vs-rest",
            base=None,
            baseParam=(),
            regulariser=None,
            maxCombination=None,
            costsFrom=None,
            costsCol=None,
            c=None,
            temperature=None,
            wordNgrams=None,
            charNgrams=None,
            termWeights=None,
            maxFeatures=None,
            embed=None,
            nodeText="auto",
            maxWeights=None,
            maxCategories=None,
            fillMissing=False,
            seed=0,
            scratch=None,
            taskMemory=600.0,
            taskDisk=None,
            decode=None,
            threshold=None,
            correctness=None,
            minMass=None,
            precision=None,
            leavesOnly=False,
            topK=None,
            scores=False,
            pathCol="path",
            confidenceCol="confidence",
            topKCol="top_k",
            labelProbabilityCol="",
            expectedLossCol="",
            acceptedCol="accepted",
        )
        self._set(**self._input_kwargs)

    @keyword_only
    def setParams(
        self: Stage,
        *,
        taxonomy: Taxonomy | None = None,
        labelCol: str = "label",
        labelSeparator: str | None = None,
        onInvalid: Literal["error", "skip"] = "error",
        weightCol: str | None = None,
        predictionCol: str = "prediction",
        scoresCol: str = "scores",
        textCol: str | Sequence[str] = (),
        featuresCol: str | Sequence[str] = (),
        idCol: str = "id",
        learner: Literal["one-vs-rest", "cost-svm", "binarized", "split"] = "one-vs-rest",
        base: Any = None,
        baseParam: str | Sequence[str] = (),
        regulariser: Literal["tree", "plain"] | None = None,
        maxCombination: int | None = None,
        costsFrom: str | os.PathLike[str] | None = None,
        costsCol: str | None = None,
        penalties: Any = None,
        c: float | None = None,
        temperature: float | None = None,
        wordNgrams: str | int | None = None,
        charNgrams: str | int | None = None,
        termWeights: Literal["tf-idf", "counts"] | None = None,
        maxFeatures: int | None = None,
        embed: str | os.PathLike[str] | None = None,
        nodeText: Literal["auto", "none"] = "auto",
        maxWeights: int | None = None,
        maxCategories: int | None = None,
        fillMissing: bool = False,
        seed: int = 0,
        scratch: str | os.PathLike[str] | None = None,
        taskMemory: float = 600.0,
        taskDisk: float | None = None,
        decode: Literal["min-risk", "most-likely", "top-down"] | None = None,
        threshold: float | None = None,
        correctness: float | None = None,
        minMass: float | None = None,
        precision: float | None = None,
        leavesOnly: bool = False,
        topK: int | None = None,
        scores: bool = False,
        pathCol: str = "path",
        confidenceCol: str = "confidence",
        topKCol: str = "top_k",
        labelProbabilityCol: str = "",
        expectedLossCol: str = "",
        acceptedCol: str = "accepted",
    ) -> Stage:
        """Set the Params that are given, and leave the others. None restores a default.

        It takes the same keywords as the constructor, and returns this stage.

        Examples
        --------
        >>> from hierspark.ml import HierarchicalClassifier
        >>> classifier = HierarchicalClassifier(c=2.0).setParams(textCol="title", topK=3)
        >>> classifier.getC(), classifier.getTextCol(), classifier.getTopK()
        (2.0, ('title',), 3)
        """
        return self._set(**self._input_kwargs)

    def getTextCol(self) -> tuple[str, ...]:
        """Get the value of `textCol`, or its default."""
        return self.getOrDefault(self.textCol)

    def setTextCol(self: Stage, value: str | Sequence[str]) -> Stage:
        """Set `textCol`."""
        return self._set(textCol=value)

    def getFeaturesCol(self) -> str | tuple[str, ...]:
        """Get the value of `featuresCol`, or its default."""
        return self.getOrDefault(self.featuresCol)

    def setFeaturesCol(self: Stage, value: str | Sequence[str]) -> Stage:
        """Set `featuresCol`."""
        return self._set(featuresCol=value)

    def getIdCol(self) -> str:
        """Get the value of `idCol`, or its default."""
        return self.getOrDefault(self.idCol)

    def setIdCol(self: Stage, value: str) -> Stage:
        """Set `idCol`."""
        return self._set(idCol=value)

    def getLearner(self) -> str:
        """Get the value of `learner`, or its default."""
        return self.getOrDefault(self.learner)

    def setLearner(self: Stage, value: str) -> Stage:
        """Set `learner`."""
        return self._set(learner=value)

    def getBase(self) -> Any:
        """Get the value of `base`, or its default."""
        return self.getOrDefault(self.base)

    def setBase(self: Stage, value: Any) -> Stage:
        """Set `base`."""
        return self._set(base=value)

    def getBaseParam(self) -> tuple[str, ...]:
        """Get the value of `baseParam`, or its default."""
        return self.getOrDefault(self.baseParam)

    def setBaseParam(self: Stage, value: str | Sequence[str]) -> Stage:
        """Set `baseParam`."""
        return self._set(baseParam=value)

    def getRegulariser(self) -> str | None:
        """Get the value of `regulariser`, or its default."""
        return self.getOrDefault(self.regulariser)

    def setRegulariser(self: Stage, value: str | None) -> Stage:
        """Set `regulariser`."""
        return self._set(regulariser=value)

    def getMaxCombination(self) -> int | None:
        """Get the value of `maxCombination`, or its default."""
        return self.getOrDefault(self.maxCombination)

    def setMaxCombination(self: Stage, value: int | None) -> Stage:
        """Set `maxCombination`."""
        return self._set(maxCombination=value)

    def getCostsFrom(self) -> str | None:
        """Get the value of `costsFrom`, or its default."""
        return self.getOrDefault(self.costsFrom)

    def setCostsFrom(self: Stage, value: str | os.PathLike[str] | None) -> Stage:
        """Set `costsFrom`."""
        return self._set(costsFrom=value)

    def getCostsCol(self) -> str | None:
        """Get the value of `costsCol`, or its default."""
        return self.getOrDefault(self.costsCol)

    def setCostsCol(self: Stage, value: str | None) -> Stage:
        """Set `costsCol`."""
        return self._set(costsCol=value)

    def getC(self) -> float | None:
        """Get the value of `c`, or its default."""
        return self.getOrDefault(self.c)

    def setC(self: Stage, value: float | None) -> Stage:
        """Set `c`."""
        return self._set(c=value)

    def getTemperature(self) -> float | None:
        """Get the value of `temperature`, or its default."""
        return self.getOrDefault(self.temperature)

    def setTemperature(self: Stage, value: float | None) -> Stage:
        """Set `temperature`."""
        return self._set(temperature=value)

    def getWordNgrams(self) -> str | None:
        """Get the value of `wordNgrams`, or its default."""
        return self.getOrDefault(self.wordNgrams)

    def setWordNgrams(self: Stage, value: str | int | None) -> Stage:
        """Set `wordNgrams`."""
        return self._set(wordNgrams=value)

    def getCharNgrams(self) -> str | None:
        """Get the value of `charNgrams`, or its default."""
        return self.getOrDefault(self.charNgrams)

    def setCharNgrams(self: Stage, value: str | int | None) -> Stage:
        """Set `charNgrams`."""
        return self._set(charNgrams=value)

    def getTermWeights(self) -> str | None:
        """Get the value of `termWeights`, or its default."""
        return self.getOrDefault(self.termWeights)

    def setTermWeights(self: Stage, value: str | None) -> Stage:
        """Set `termWeights`."""
        return self._set(termWeights=value)

    def getMaxFeatures(self) -> int | None:
        """Get the value of `maxFeatures`, or its default."""
        return self.getOrDefault(self.maxFeatures)

    def setMaxFeatures(self: Stage, value: int | None) -> Stage:
        """Set `maxFeatures`."""
        return self._set(maxFeatures=value)

    def getEmbed(self) -> str | None:
        """Get the value of `embed`, or its default."""
        return self.getOrDefault(self.embed)

    def setEmbed(self: Stage, value: str | os.PathLike[str] | None) -> Stage:
        """Set `embed`."""
        return self._set(embed=value)

    def getNodeText(self) -> str:
        """Get the value of `nodeText`, or its default."""
        return self.getOrDefault(self.nodeText)

    def setNodeText(self: Stage, value: str) -> Stage:
        """Set `nodeText`."""
        return self._set(nodeText=value)

    def getMaxWeights(self) -> int | None:
        """Get the value of `maxWeights`, or its default."""
        return self.getOrDefault(self.maxWeights)

    def setMaxWeights(self: Stage, value: int | None) -> Stage:
        """Set `maxWeights`."""
        return self._set(maxWeights=value)

    def getMaxCategories(self) -> int | None:
        """Get the value of `maxCategories`, or its default."""
        return self.getOrDefault(self.maxCategories)

    def setMaxCategories(self: Stage, value: int | None) -> Stage:
        """Set `maxCategories`."""
        return self._set(maxCategories=value)

    def getFillMissing(self) -> bool:
        """Get the value of `fillMissing`, or its default."""
        return self.getOrDefault(self.fillMissing)

    def setFillMissing(self: Stage, value: bool) -> Stage:
        """Set `fillMissing`."""
        return self._set(fillMissing=value)

    def getSeed(self) -> int:
        """Get the value of `seed`, or its default."""
        return self.getOrDefault(self.seed)

    def setSeed(self: Stage, value: int) -> Stage:
        """Set `seed`."""
        return self._set(seed=value)

    def getScratch(self) -> str | None:
        """Get the value of `scratch`, or its default."""
        return self.getOrDefault(self.scratch)

    def setScratch(self: Stage, value: str | os.PathLike[str] | None) -> Stage:
        """Set `scratch`."""
        return self._set(scratch=value)

    def getTaskMemory(self) -> float:
        """Get the value of `taskMemory`, or its default."""
        return self.getOrDefault(self.taskMemory)

    def setTaskMemory(self: Stage, value: float) -> Stage:
        """Set `taskMemory`."""
        return self._set(taskMemory=value)

    def getTaskDisk(self) -> float | None:
        """Get the value of `taskDisk`, or its default."""
        return self.getOrDefault(self.taskDisk)

    def setTaskDisk(self: Stage, value: float | None) -> Stage:
        """Set `taskDisk`."""
        return self._set(taskDisk=value)

    def getDecode(self) -> str | None:
        """Get the value of `decode`, or its default."""
        return self.getOrDefault(self.decode)

    def setDecode(self: Stage, value: str | None) -> Stage:
        """Set `decode`."""
        return self._set(decode=value)

    def getThreshold(self) -> float | None:
        """Get the value of `threshold`, or its default."""
        return self.getOrDefault(self.threshold)

    def setThreshold(self: Stage, value: float | None) -> Stage:
        """Set `threshold`."""
        return self._set(threshold=value)

    def getCorrectness(self) -> float | None:
        """Get the value of `correctness`, or its default."""
        return self.getOrDefault(self.correctness)

    def setCorrectness(self: Stage, value: float | None) -> Stage:
        """Set `correctness`."""
        return self._set(correctness=value)

    def getMinMass(self) -> float | None:
        """Get the value of `minMass`, or its default."""
        return self.getOrDefault(self.minMass)

    def setMinMass(self: Stage, value: float | None) -> Stage:
        """Set `minMass`."""
        return self._set(minMass=value)

    def getLeavesOnly(self) -> bool:
        """Get the value of `leavesOnly`, or its default."""
        return self.getOrDefault(self.leavesOnly)

    def setLeavesOnly(self: Stage, value: bool) -> Stage:
        """Set `leavesOnly`."""
        return self._set(leavesOnly=value)

    def getTopK(self) -> int | None:
        """Get the value of `topK`, or its default."""
        return self.getOrDefault(self.topK)

    def setTopK(self: Stage, value: int | None) -> Stage:
        """Set `topK`."""
        return self._set(topK=value)

    def getScores(self) -> bool:
        """Get the value of `scores`, or its default."""
        return self.getOrDefault(self.scores)

    def setScores(self: Stage, value: bool) -> Stage:
        """Set `scores`."""
        return self._set(scores=value)

    def getPathCol(self) -> str:
        """Get the value of `pathCol`, or its default."""
        return self.getOrDefault(self.pathCol)

    def setPathCol(self: Stage, value: str) -> Stage:
        """Set `pathCol`."""
        return self._set(pathCol=value)

    def getConfidenceCol(self) -> str:
        """Get the value of `confidenceCol`, or its default."""
        return self.getOrDefault(self.confidenceCol)

    def setConfidenceCol(self: Stage, value: str) -> Stage:
        """Set `confidenceCol`."""
        return self._set(confidenceCol=value)

    def getTopKCol(self) -> str:
        """Get the value of `topKCol`, or its default."""
        return self.getOrDefault(self.topKCol)

    def setTopKCol(self: Stage, value: str) -> Stage:
        """Set `topKCol`."""
        return self._set(topKCol=value)

    def getPrecision(self) -> float | None:
        """Get the value of `precision`, or its default."""
        return self.getOrDefault(self.precision)

    def setPrecision(self: Stage, value: float | None) -> Stage:
        """Set `precision`."""
        return self._set(precision=value)

    def getLabelProbabilityCol(self) -> str:
        """Get the value of `labelProbabilityCol`, or its default."""
        return self.getOrDefault(self.labelProbabilityCol)

    def setLabelProbabilityCol(self: Stage, value: str) -> Stage:
        """Set `labelProbabilityCol`."""
        return self._set(labelProbabilityCol=value)

    def getExpectedLossCol(self) -> str:
        """Get the value of `expectedLossCol`, or its default."""
        return self.getOrDefault(self.expectedLossCol)

    def setExpectedLossCol(self: Stage, value: str) -> Stage:
        """Set `expectedLossCol`."""
        return self._set(expectedLossCol=value)

    def getAcceptedCol(self) -> str:
        """Get the value of `acceptedCol`, or its default."""
        return self.getOrDefault(self.acceptedCol)

    def setAcceptedCol(self: Stage, value: str) -> Stage:
        """Set `acceptedCol`."""
        return self._set(acceptedCol=value)
