package firesteel.agent;

import firesteel.SparkLine;
import firesteel.takeover.StockMethod;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import org.slf4j.LoggerFactory;

/** The JVM starts here for {@code -javaagent}. It is not public API. */
public final class Agent implements ClassFileTransformer {
  private static final AtomicBoolean INSTALLED = new AtomicBoolean();

  private final AtomicBoolean hasWarned = new AtomicBoolean();

  /**
   * The methods are listed by the internal name of their class. Loading the table in a transformer
   * would be circular.
   */
  private final Map<String, List<StockMethod>> methods = new HashMap<>();

  private Agent() {
    for (StockMethod method : StockMethod.values()) {
      String owner = method.owner.replace('.', '/');
      methods.putIfAbsent(owner, new ArrayList<>());
      methods.get(owner).add(method);
    }
  }

  public static void premain(String options, Instrumentation instrumentation) {
    // Both spark-defaults.conf and the job may name the agent.
    if (!INSTALLED.getAndSet(true)) {
      instrumentation.addTransformer(new Agent());
    }
  }

  /** Tells whether this JVM was started with the agent. */
  public static boolean isRunning() {
    return INSTALLED.get();
  }

  @Override
  public byte[] transform(
      ClassLoader loader, String name, Class<?> redefined, ProtectionDomain domain, byte[] code) {
    List<StockMethod> ofClass = methods.get(name);
    return ofClass == null ? null : rewrite(ofClass, loader, code);
  }

  private byte[] rewrite(List<StockMethod> ofClass, ClassLoader loader, byte[] code) {
    String problem;
    try {
      problem = problem(loader);
      if (problem.isEmpty()) {
        for (StockMethod method : ofClass) {
          code =
              Prologue.insert(
                  code, method.signature, method.handler, method.receiver(), method.fields);
        }
        return code;
      }
    } catch (RuntimeException | LinkageError e) {
      // The JVM would ignore this error without a word.
      problem = e.toString();
    }
    if (!hasWarned.getAndSet(true)) {
      warn("Firesteel's agent leaves stock KMeans alone: " + problem);
    }
    return null;
  }

  private static String problem(ClassLoader loader) {
    if (loader != Agent.class.getClassLoader()) {
      return "Spark is not on the JVM's own class path.";
    }
    String wrongJar = SparkLine.problem();
    String spark = org.apache.spark.package$.MODULE$.SPARK_VERSION();
    return wrongJar.isEmpty() && !SparkLine.isKnownSpark()
        ? "it does not know Spark " + spark + ". Upgrade Firesteel."
        : wrongJar;
  }

  private static void warn(String message) {
    try {
      LoggerFactory.getLogger("firesteel").warn(message);
    } catch (NoClassDefFoundError sparkIsElsewhere) {
      System.err.println(message);
    }
  }
}
