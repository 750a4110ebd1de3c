package firesteel.jni

/** Describes the host of a rank, which decides whether UCX can reach the others without TCP. */
private[firesteel] final case class Site(host: String, hasRdma: Boolean, hasBundledUcx: Boolean)

private[firesteel] object Site {
  private lazy val unnamed = Site(
    host = "",
    hasRdma = Library.get.rdmaPorts().nonEmpty,
    hasBundledUcx = UcxChoice(bundled = true, None, None).bundle.nonEmpty
  )

  /** `host` is the name by which Spark knows this process. */
  def here(host: String): Site = unnamed.copy(host = host)
}
