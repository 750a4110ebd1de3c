package firesteel.runtime.rpc

import firesteel.runtime.conf.Settings

/** Tells a task which fit it works for. `driver` names the driver's mailbox. */
private[runtime] final case class FitRef(id: String, driver: String, settings: Settings) {
  val driverVersion: String = OwnJar.version

  def driverRoute: String = s"$id/driver"
  def executorRoute: String = s"$id/executor"
}
