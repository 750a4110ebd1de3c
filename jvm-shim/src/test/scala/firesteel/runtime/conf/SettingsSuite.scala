package firesteel.runtime.conf

import java.nio.file.{Files, Paths}

import scala.concurrent.duration._

import org.apache.spark.SparkConf
import org.scalatest.funsuite.AnyFunSuite

import firesteel.jni.{Site, UcxChoice}

class SettingsSuite extends AnyFunSuite {
  private def settings(pairs: (String, String)*): Settings =
    Settings.from(pairs.map { case (key, value) => s"spark.firesteel.$key" -> value }.toMap)

  test("docs/configuration.md lists exactly the settings, their defaults and their values") {
    val page = new String(Files.readAllBytes(Paths.get("docs/configuration.md")), "UTF-8")
    val documented = page.split("\n").filter(_.startsWith("| `spark.firesteel.")).toList
    val real = Settings.Keys.map { key =>
      s"| `${key.name}` | `${key.default}` | ${key.values.allowed} | ${key.doc} |"
    }
    assert(documented == real)
  }

  test("a bad value names the key, the allowed values and itself") {
    for (key <- Settings.Keys; bad <- Seq("", "-1") if bad.isEmpty || !key.name.contains("ucx.")) {
      val error = intercept[IllegalArgumentException](Settings.from(Map(key.name -> bad)))
      assert(error.getMessage == s"${key.name} must be ${key.values.allowed}, but is '$bad'")
    }
    val error = intercept[IllegalArgumentException](settings("exchange" -> "mpi"))
    assert(error.getMessage.contains("auto, ucx, tls or driver"))
  }

  test("case and spaces do not matter") {
    val read = settings("strict" -> " TRUE", "exchange" -> "UCX ", "memory" -> "2G")
    assert((read.strict, read.exchange, read.memory) == ((true, Some("ucx"), Some(2L << 30))))
  }

  test("a number that lacks its unit is refused, not misread") {
    intercept[IllegalArgumentException](settings("timeout" -> "30"))
    intercept[IllegalArgumentException](settings("memory" -> "4096"))
  }

  test("the time-out follows Spark's") {
    assert(settings().timeout == 120.seconds)
    assert(Settings.from(Map("spark.network.timeout" -> "600")).timeout == 10.minutes)
    assert(Settings.from(Map("spark.network.timeout" -> "10000000000s")).timeout == 365.days)
  }

  test("a misspelt key is reported with the nearest real one") {
    val meant = Map(
      "spark.firesteel.exchnage" -> "spark.firesteel.exchange",
      "spark.firesteel.instructionset" -> "spark.firesteel.instructionSet",
      "spark.firesteel.transports" -> "spark.firesteel.ucx.transports",
      "spark.firesteal.strict" -> "spark.firesteel.strict"
    )
    for ((typed, real) <- meant) {
      val warning = s"Ignoring $typed: no such setting. Did you mean $real?"
      assert(Settings.unknownKeys(Map(typed -> "")) == Seq(warning))
    }
    assert(Settings.unknownKeys(Map("spark.firesteel.strict" -> "", "spark.files" -> "")).isEmpty)
  }

  test("a range of ports may be one port, and must lie among those that exist") {
    assert(settings("tls.ports" -> "40000-40100").tls.ports == Some((40000, 40100)))
    assert(settings("tls.ports" -> "65535").tls.ports == Some((65535, 65535)))
    for (bad <- Seq("0", "0-5", "9-8", "1-65536", "1-", "1,2"))
      intercept[IllegalArgumentException](settings("tls.ports" -> bad))
  }

  private val OneHost = Seq(Site("a", hasRdma = false), Site("a", hasRdma = false))
  private val Unprotected = new SparkSettings(new SparkConf(false))

  /** For each exchange, with a plus after a UCX that may use TCP. */
  private def carriers(spark: SparkSettings, sites: Seq[Site]): Seq[String] =
    Seq("auto", "ucx", "tls", "driver").map { exchange =>
      val names = settings("exchange" -> exchange).carriers(spark, sites).map {
        case ucx: UcxChoice if ucx.allowsTcp => "ucx+"
        case other => other.name
      }
      names.mkString(" ")
    }

  test("UCX gets TCP only by name, and otherwise needs one host or RDMA on every host") {
    def hosts(hasRdma: Boolean*) = hasRdma.zip("abc").map(it => Site(it._2.toString, it._1))
    for (sites <- Seq(OneHost, hosts(true, true, true)))
      assert(carriers(Unprotected, sites) == Seq("ucx tls", "ucx+", "tls", ""))
    for (sites <- Seq(hosts(false, false), hosts(true, true, false)))
      assert(carriers(Unprotected, sites) == Seq("tls", "ucx+", "tls", ""))
  }

  test("a cluster that authenticates or encrypts gets UCX only by name") {
    for (key <- Seq("authenticate", "network.crypto.enabled", "ssl.rpc.enabled")) {
      val spark = new SparkSettings(new SparkConf(false).set(s"spark.$key", "true"))
      assert(settings().reasonAgainstUcx(spark, OneHost).exists(_.endsWith("and UCX does not")))
      assert(carriers(spark, OneHost) == Seq("tls", "ucx+", "tls", ""))
    }
  }
}
