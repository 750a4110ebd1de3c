"""Runs `firesteel.jni.Steps` under -Xcheck:jni, in bare JVMs without Spark."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

CENTRES = "1.5 11.5"
# Java 8's launcher causes such a warning for each argument, before any code of ours runs.
LAUNCHER_WARNINGS = re.compile(r"\A(WARNING in native method: .* CallStaticObjectMethod\n)+")


@dataclass
class Outcome:
    status: int
    output: str

    def all(self, step):
        lines = self.output.splitlines()
        return [line.removeprefix(f"{step}: ") for line in lines if line.startswith(f"{step}: ")]

    def __getitem__(self, step):
        [result] = self.all(step)
        return result


@dataclass
class Jvm:
    directory: Path
    spy: Path

    def attempt(self, *steps, options=(), prefix=(), environment=None, first_on_path=()):
        """Runs the steps, in a JVM that gets no variables but `environment`."""
        jar = os.environ["FIRESTEEL_JAR"]
        [scala] = Path(os.environ["SPARK_HOME"], "jars").glob("scala-library-*.jar")
        path = [*first_on_path, jar, jar.removesuffix(".jar") + "-tests.jar", scala]
        java = [
            *(self.java, "-Xcheck:jni", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xmx128m"),
            # Java 8 lacks the second option.
            *("-XX:+IgnoreUnrecognizedVMOptions", "-XX:-CreateCoredumpOnCrash"),
            f"-Dspy={self.spy}",
            *(f"-D{name}={self.directory}" for name in ("java.io.tmpdir", "user.home")),
        ]
        variables = [f"{name}={value}" for name, value in (environment or {}).items()]
        main = ["-cp", ":".join(map(str, path)), "firesteel.jni.Steps"]
        ended = subprocess.run(
            ["env", "-i", *variables, *prefix, *java, *options, *main, *steps],
            cwd=self.directory,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
        )
        return Outcome(ended.returncode, LAUNCHER_WARNINGS.sub("", ended.stdout))

    def run(self, *steps, **how):
        """Runs the steps, and checks that the JVM ends well and that -Xcheck:jni finds nothing."""
        outcome = self.attempt(*steps, **how)
        assert outcome.status == 0, outcome.output
        assert not re.search("WARNING in native|WARNING: JNI|Warning: SIG", outcome.output)
        return outcome

    @property
    def java(self):
        home = os.environ.get("JAVA_HOME")
        return Path(home, "bin/java") if home else Path(shutil.which("java")).resolve()
