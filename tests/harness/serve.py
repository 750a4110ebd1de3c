"""Runs as the PySpark program of a `Driver`, and calls each function it gets on a new thread."""

import pickle
import sys
import threading
import traceback
from multiprocessing.connection import Connection

from pyspark.sql import SparkSession


def main():
    connection = Connection(int(sys.argv[1]))
    builder = SparkSession.builder
    for key, value in connection.recv().items():
        builder.config(key, value)
    spark = builder.getOrCreate()
    sending = threading.Lock()

    def call(number, function):
        try:
            reply = pickle.dumps((number, True, pickle.loads(function)(spark)))
        except Exception as error:
            cause = getattr(error, "java_exception", None)
            message = cause.toString() if cause else f"{error}\n{traceback.format_exc()}"
            reply = pickle.dumps((number, False, message))
        with sending:
            connection.send_bytes(reply)

    while True:
        threading.Thread(target=call, args=connection.recv(), daemon=True).start()


if __name__ == "__main__":
    main()
