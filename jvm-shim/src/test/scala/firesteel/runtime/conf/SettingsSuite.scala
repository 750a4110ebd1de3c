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
    assert(settings("tls.ports" -> "40000-40100").tls.ports == Some(40000 to 40100))
    assert(settings("tls.ports" -> "65535").tls.ports == Some(65535 to 65535))
    for (bad <- Seq("0", "0-5", "9-8", "1-65536", "1-", "1,2"))
      intercept[IllegalArgumentException](settings("tls.ports" -> bad))
  }

  private def site(host: String, hasRdma: Boolean = false) =
    Site(host, hasRdma, hasBundledUcx = true)
  private val Unprotected = new SparkSettings(new SparkConf(false))

  private def transports(spark: SparkSettings, sites: Site*)(pairs: (String, String)*): String = {
    val names = settings(pairs: _*).transports(spark, sites).map {
      case ucx: UcxChoice => s"ucx(${ucx.reach})"
      case other => other.name
    }
    names.mkString(" ")
  }

  test("auto gives UCX no TCP, and so needs one host or RDMA on every host") {
    val (a, b) = (site("a", hasRdma = true), site("b", hasRdma = true))
    assert(transports(Unprotected, a, a)() == "ucx(Host) tls")
    assert(transports(Unprotected, a, a, b)() == "ucx(Rdma) tls")
    assert(transports(Unprotected, a, b, site("c"))() == "tls")
    assert(transports(Unprotected, site("a"), site("b"))("ucx.transports" -> "tcp") == "tls")
    assert(transports(Unprotected, site("a"), site("a"))("ucx.library" -> "system") == "tls")
    assert(transports(Unprotected, site("a").copy(hasBundledUcx = false), site("a"))() == "tls")
  }

  test("a cluster that authenticates or encrypts gets UCX only by name") {
    for (key <- Seq("authenticate", "network.crypto.enabled", "ssl.rpc.enabled")) {
      val spark = new SparkSettings(new SparkConf(false).set(s"spark.$key", "true"))
      assert(settings().ucxFor(spark, Seq(site("a"))).swap.exists(_.endsWith("and UCX does not")))
      val found = Seq("auto", "ucx", "tls", "driver").map { exchange =>
        transports(spark, site("a"), site("a"))("exchange" -> exchange)
      }
      assert(found == Seq("tls", "ucx(Tcp)", "tls", ""))
    }
  }
}
