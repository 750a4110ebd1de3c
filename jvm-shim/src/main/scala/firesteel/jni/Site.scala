package firesteel.jni

/** Where a rank would run, which decides whether UCX can reach the others without TCP. */
private[firesteel] final case class Site(host: String, hasRdma: Boolean)

private[firesteel] object Site {
  private lazy val hasRdma = Library.get.rdmaPorts().nonEmpty

  /** `host` is the name by which Spark knows this process. */
  def here(host: String): Site = Site(host, hasRdma)

  def areOnOneHost(sites: Seq[Site]): Boolean = sites.forall(_.host == sites.head.host)
}
