package firesteel

import org.slf4j.{Logger, LoggerFactory}

private[firesteel] object Logging {
  val Log: Logger = LoggerFactory.getLogger("firesteel")
}
