package firesteel.jni

/** This JVM has no usable native library, so the caller may fall back to stock MLlib. */
private[firesteel] final class NativeUnavailableException(
    val reason: String,
    cause: Throwable = null
) extends RuntimeException(reason, cause)
