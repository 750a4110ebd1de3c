package firesteel.takeover;

import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Optional;

/**
 * Each constant is a method of Spark's that Firesteel takes over. It is not public API.
 *
 * <p>Under the agent, the method first calls the static method of the same name in {@link #handler},
 * with the object, the arguments and the {@link #fields}. That returns the result, boxed if it is a
 * primitive, or null to let Spark's own code run. For a {@code void} method, any
 * {@code Boolean} stands for the result.
 */
public enum StockMethod {
  PCA_FIT(
      "org.apache.spark.ml.feature.PCA",
      "fit(Lorg/apache/spark/sql/Dataset;)Lorg/apache/spark/ml/feature/PCAModel;",
      "firesteel.ml.feature.FeatureFits",
      "firesteel.ml.feature.ConnectPCA"),

  SCALER_FIT(
      "org.apache.spark.ml.feature.StandardScaler",
      "fit(Lorg/apache/spark/sql/Dataset;)Lorg/apache/spark/ml/feature/StandardScalerModel;",
      "firesteel.ml.feature.FeatureFits",
      "firesteel.ml.feature.ConnectStandardScaler"),

  CORRELATION(
      "org.apache.spark.ml.stat.Correlation$",
      "corr(Lorg/apache/spark/sql/Dataset;Ljava/lang/String;Ljava/lang/String;)"
          + "Lorg/apache/spark/sql/Dataset;",
      "firesteel.ml.stat.CorrelationTakeover",
      null),

  COVARIANCE(
      "org.apache.spark.mllib.linalg.distributed.RowMatrix",
      "computeCovariance()Lorg/apache/spark/mllib/linalg/Matrix;",
      "firesteel.ml.stat.RowMatrixTakeover",
      null,
      "nCols"),

  GRAMIAN(
      "org.apache.spark.mllib.linalg.distributed.RowMatrix",
      "computeGramianMatrix()Lorg/apache/spark/mllib/linalg/Matrix;",
      "firesteel.ml.stat.RowMatrixTakeover",
      null,
      "nCols"),

  CLUSTERING_EVALUATE(
      "org.apache.spark.ml.evaluation.ClusteringEvaluator",
      "evaluate(Lorg/apache/spark/sql/Dataset;)D",
      "firesteel.ml.evaluation.EvaluatorTakeover",
      "firesteel.ml.evaluation.ConnectClusteringEvaluator"),

  CLUSTERING_SILHOUETTE(
      "org.apache.spark.ml.evaluation.ClusteringMetrics",
      "silhouette()D",
      "firesteel.ml.evaluation.EvaluatorTakeover",
      null,
      "dataset"),

  KMEANS_FIT(
      "org.apache.spark.ml.clustering.KMeans",
      "fit(Lorg/apache/spark/sql/Dataset;)Lorg/apache/spark/ml/clustering/KMeansModel;",
      "firesteel.ml.clustering.KMeansFits",
      "firesteel.ml.clustering.ConnectKMeans"),

  BISECTING_FIT(
      "org.apache.spark.ml.clustering.BisectingKMeans",
      "fit(Lorg/apache/spark/sql/Dataset;)Lorg/apache/spark/ml/clustering/BisectingKMeansModel;",
      "firesteel.ml.clustering.BisectingFits",
      "firesteel.ml.clustering.ConnectBisectingKMeans"),

  BISECTING_RUN(
      "org.apache.spark.mllib.clustering.BisectingKMeans",
      "run(Lorg/apache/spark/rdd/RDD;)Lorg/apache/spark/mllib/clustering/BisectingKMeansModel;",
      "firesteel.ml.clustering.BisectingFits",
      null),

  MIXTURE_FIT(
      "org.apache.spark.ml.clustering.GaussianMixture",
      "fit(Lorg/apache/spark/sql/Dataset;)Lorg/apache/spark/ml/clustering/GaussianMixtureModel;",
      "firesteel.ml.clustering.MixtureFits",
      "firesteel.ml.clustering.ConnectGaussianMixture"),

  FEATURES_CHECK(
      "org.apache.spark.ml.util.SchemaUtils$",
      "validateVectorCompatibleColumn(Lorg/apache/spark/sql/types/StructType;Ljava/lang/String;)V",
      "org.apache.spark.ml.clustering.FiresteelArrays",
      null),

  KMEANS_TRANSFORM(
      "org.apache.spark.ml.clustering.KMeansModel",
      "org.apache.spark.ml.clustering.FiresteelKMeansModel"),
  BISECTING_TRANSFORM(
      "org.apache.spark.ml.clustering.BisectingKMeansModel",
      "org.apache.spark.ml.clustering.FiresteelBisectingKMeansModel"),
  MIXTURE_TRANSFORM(
      "org.apache.spark.ml.clustering.GaussianMixtureModel",
      "org.apache.spark.ml.clustering.FiresteelGaussianMixtureModel"),
  PCA_TRANSFORM("org.apache.spark.ml.feature.PCAModel"),
  SCALER_TRANSFORM("org.apache.spark.ml.feature.StandardScalerModel"),
  ASSEMBLER_TRANSFORM("org.apache.spark.ml.feature.VectorAssembler"),
  NORMALIZER_TRANSFORM("org.apache.spark.ml.UnaryTransformer"),

  /** Spark has this class from 4.2 on. */
  NEAREST_BY(
      "org.apache.spark.sql.catalyst.optimizer.RewriteNearestByJoin$",
      "apply(Lorg/apache/spark/sql/catalyst/plans/logical/LogicalPlan;)"
          + "Lorg/apache/spark/sql/catalyst/plans/logical/LogicalPlan;",
      "firesteel.sql.NearestByTakeover",
      null),

  KMEANS_PREDICT(
      "org.apache.spark.mllib.clustering.KMeansModel",
      "predict(Lorg/apache/spark/rdd/RDD;)Lorg/apache/spark/rdd/RDD;",
      "firesteel.ml.clustering.PredictionTakeover",
      null),

  KMEANS_COST(
      "org.apache.spark.mllib.clustering.KMeansModel",
      "computeCost(Lorg/apache/spark/rdd/RDD;)D",
      "firesteel.ml.clustering.PredictionTakeover",
      null),

  KMEANS_RUN(
      "org.apache.spark.mllib.clustering.KMeans",
      "run(Lorg/apache/spark/rdd/RDD;)Lorg/apache/spark/mllib/clustering/KMeansModel;",
      "firesteel.ml.clustering.KMeansFits",
      null,
      "initialModel");

  /** This class declares the method. */
  public final String owner;

  /** This is the method's name, followed by its JVM descriptor. */
  public final String signature;

  public final String handler;

  /** The handler needs these fields of the owner, which have no getter. */
  public final List<String> fields;

  /** A Spark Connect server makes this subclass in place of the owner, unless it is null. */
  private final String connectClass;

  StockMethod(
      String owner, String signature, String handler, String connectClass, String... fields) {
    this.owner = owner;
    this.signature = signature;
    this.handler = handler;
    this.connectClass = connectClass;
    this.fields = Collections.unmodifiableList(Arrays.asList(fields));
  }

  /** Stands for the {@code transform} of a stage whose UDF Firesteel's optimizer rule knows. */
  StockMethod(String owner) {
    this(owner, null);
  }

  StockMethod(String owner, String connectClass) {
    this(
        owner,
        "transform(Lorg/apache/spark/sql/Dataset;)Lorg/apache/spark/sql/Dataset;",
        "firesteel.sql.TransformTakeover",
        connectClass);
  }

  /** The handler takes the object as this class, since it cannot name one that some Sparks lack. */
  public String receiver() {
    return this == NEAREST_BY ? "org.apache.spark.sql.catalyst.rules.Rule" : owner;
  }

  public static Optional<String> connectClassFor(String stockClass) {
    return Arrays.stream(values())
        .filter(method -> method.owner.equals(stockClass) && method.connectClass != null)
        .map(method -> method.connectClass)
        .findFirst();
  }
}
