package firesteel.runtime.load

import firesteel.jni.BadRowException

/** Reports a row that the user has to fix. Rows are counted from 0 within their partition. */
private[firesteel] final class BadRow(problem: String, val row: Long, val kind: BadRow.Kind)
    extends Exception(problem)

private[firesteel] object BadRow {

  /** The kind decides which column is named, and which class of exception MLlib would throw. */
  sealed trait Kind
  case object Value extends Kind
  case object Weight extends Kind
  case object Label extends Kind
  case object ZeroVector extends Kind
  case object Shape extends Kind

  /** An array holds a null. MLlib refuses the whole type of such arrays, so it cannot judge the row. */
  case object NullElement extends Kind

  /** The row is too wide. MLlib checks such limits on the driver, so the error is not wrapped. */
  case object Width extends Kind

  def apply(error: BadRowException): BadRow = {
    val kind = error.kind match {
      case BadRowException.Weight => Weight
      case BadRowException.ZeroVector => ZeroVector
      case _ => Value
    }
    new BadRow(error.getMessage, error.row, kind)
  }
}
