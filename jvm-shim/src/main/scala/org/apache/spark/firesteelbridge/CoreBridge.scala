package org.apache.spark.firesteelbridge

import scala.concurrent.Future
import scala.concurrent.duration.FiniteDuration
import scala.util.Try

import org.apache.spark.{JobArtifactSet, SparkConf, SparkContext, SparkEnv, TaskContext}
import org.apache.spark.internal.config
import org.apache.spark.internal.config.ConfigEntry
import org.apache.spark.rdd.RDD
import org.apache.spark.resource.ResourceProfile
import org.apache.spark.rpc._
import org.apache.spark.scheduler.ExecutorLossReason
import org.apache.spark.scheduler.cluster.CoarseGrainedClusterMessages.RemoveExecutor
import org.apache.spark.scheduler.cluster.CoarseGrainedSchedulerBackend
import org.apache.spark.storage.BlockManagerMessages.GetBlockStatus
import org.apache.spark.storage.TestBlockId
import org.apache.spark.util.{RpcUtils, Utils}

/** Reaches the package-private API of Spark's core. It is not part of Firesteel's API. */
object CoreBridge {

  /**
   * Wraps an endpoint of Spark's RPC. Messages are bytes, because the RPC layer cannot see the
   * classes of a jar that came with `--jars`.
   */
  final class Endpoint private[CoreBridge] (private val ref: RpcEndpointRef) {
    def tell(message: Array[Byte], sender: Endpoint): Unit = ref.send((message, sender.ref))

    def ask(message: Array[Byte], sender: Endpoint, timeout: FiniteDuration): Future[Array[Byte]] =
      ref
        .ask[Array[Byte]]((message, sender.ref), new RpcTimeout(timeout, "spark.firesteel.timeout"))
  }

  /** Answers messages on a thread of its own, one at a time, until `env` stops. */
  def listen(env: SparkEnv, name: String, stopped: () => Unit)(
      answer: (Array[Byte], Endpoint) => Array[Byte]
  ): Endpoint = {
    val endpoint = new IsolatedRpcEndpoint {
      override val rpcEnv: RpcEnv = env.rpcEnv
      override def threadCount(): Int = 1
      override def onStop(): Unit = stopped()

      override def receive: PartialFunction[Any, Unit] = {
        case (message: Array[Byte], sender: RpcEndpointRef) => answer(message, new Endpoint(sender))
      }

      override def receiveAndReply(call: RpcCallContext): PartialFunction[Any, Unit] = {
        case (message: Array[Byte], sender: RpcEndpointRef) =>
          call.reply(answer(message, new Endpoint(sender)))
      }
    }
    new Endpoint(env.rpcEnv.setupEndpoint(name, endpoint))
  }

  def findOnDriver(env: SparkEnv, name: String): Endpoint =
    new Endpoint(RpcUtils.makeDriverRef(name, env.conf, env.rpcEnv))

  /** Submits jobs, from any thread, as the thread that made it would have at that moment. */
  final class JobSubmitter private[CoreBridge] (context: SparkContext) {
    private val callSite = context.getCallSite()
    private val properties = Utils.cloneProperties(context.getLocalProperties)
    private val artifacts = jobArtifacts

    /** Makes Spark interrupt the tasks of a job that is cancelled. */
    def interruptOnCancel(): Unit =
      properties.setProperty(SparkContext.SPARK_JOB_INTERRUPT_ON_CANCEL, "true")

    /**
     * Submits a job of one element per partition, and returns its id and its end.
     * `SparkContext.submitJob` does the same, but first spends tens of milliseconds in reading its
     * own bytecode to clean a closure.
     */
    def submit[T](rdd: RDD[T], partitions: Seq[Int])(receive: T => Unit): (Int, Future[Unit]) = {
      context.assertNotStopped()
      val job = artifacts.use {
        context.dagScheduler.submitJob[T, T](
          rdd,
          onlyElement,
          partitions,
          callSite,
          (_, element) => receive(element),
          properties
        )
      }
      (job.jobId, job.completionFuture)
    }
  }

  def jobSubmitter(context: SparkContext): JobSubmitter = new JobSubmitter(context)

  // Reading to the end releases Spark's lock on a cached block.
  private def onlyElement[T]: (TaskContext, Iterator[T]) => T = (_, all) => all.toList.head

  /** Stands for the jars, and so the class loader, that a thread's tasks get on executors. */
  final class JobArtifacts private[CoreBridge] () {
    private val state = JobArtifactSet.getCurrentJobArtifactState

    def use[T](body: => T): T = JobArtifactSet.withActiveJobArtifactState(state.orNull)(body)
  }

  /** Captures the artifacts of the calling thread. */
  def jobArtifacts: JobArtifacts = new JobArtifacts

  /** Unlike `getConf`, this makes no copy. */
  def conf(context: SparkContext): SparkConf = context.conf

  /** Reads `key` as this Spark does. The result is empty if it is unset or unknown here. */
  def setting(conf: SparkConf, key: String): Option[Any] = {
    // An entry is known once the object that declares it has been initialised.
    val _ = (config.CPUS_PER_TASK, config.Network.NETWORK_TIMEOUT)
    Option(ConfigEntry.findEntry(key)).map(entry => conf.get(entry): Any).flatMap {
      case optional: Option[_] => optional
      case value => Some(value)
    }
  }

  def killTaskIfInterrupted(task: TaskContext): Unit = task.killTaskIfInterrupted()

  /** Writes the checkpoints that the user has asked for. `runJob` does this, but `submitJob` does not. */
  def writeCheckpoints(rdd: RDD[_]): Unit = rdd.doCheckpoint()

  /** Tells whether this thread's tasks see only their session's jars, and those that Spark began with. */
  def isSessionIsolated: Boolean = JobArtifactSet.getCurrentJobArtifactState.nonEmpty

  /** Returns the name or address by which the rest of the cluster knows this process. */
  def host(env: SparkEnv): String = env.blockManager.blockManagerId.host

  /** Returns the directories in which Spark keeps this process's shuffle files and spills. */
  def localDirectories(env: SparkEnv): Array[String] =
    env.blockManager.diskBlockManager.localDirsString

  /** Returns the host of each registered executor, by its name. On a local master, that is the driver. */
  def executors(context: SparkContext): Map[String, String] = {
    val processes = context.env.blockManager.master.getMemoryStatus.keys
    processes.filter(context.isLocal || !_.isDriver).map(it => it.executorId -> it.host).toMap
  }

  /** Returns how many tasks an executor runs at once, or 1 until Spark's status store has heard of it. */
  def slots(context: SparkContext, executor: String): Int =
    Try(context.statusStore.executorSummary(executor).maxTasks).getOrElse(1).max(1)

  /** Returns the resource profile that an executor was started for, unless that is the default one. */
  def resourceProfile(context: SparkContext, executor: String): Option[ResourceProfile] =
    Try(context.statusStore.executorSummary(executor).resourceProfileId).toOption
      .filter(_ != ResourceProfile.DEFAULT_RESOURCE_PROFILE_ID)
      .map(context.resourceProfileManager.resourceProfileFromId)

  /** Succeeds if the executor's block manager answers, which takes no class of Firesteel's there. */
  def ping(context: SparkContext, executor: String, timeout: FiniteDuration): Future[Any] =
    context.env.blockManager.master.getExecutorEndpointRef(executor) match {
      case Some(endpoint) =>
        val question = GetBlockStatus(TestBlockId("firesteel"), askStorageEndpoints = false)
        endpoint.ask[Any](question, new RpcTimeout(timeout, "spark.firesteel.timeout"))
      // Spark forgets the block manager of a live executor too, after a failed fetch.
      case None => Future.unit
    }

  /** Does what Spark does to an executor whose heartbeats have stopped. The call blocks. */
  def replaceExecutor(context: SparkContext, executor: String, reason: String): Unit =
    context.schedulerBackend match {
      case backend: CoarseGrainedSchedulerBackend =>
        // A cut-off executor never learns that it was killed, so the scheduler is told as well.
        try context.killAndReplaceExecutor(executor)
        finally
          backend.driverEndpoint.send(RemoveExecutor(executor, new ExecutorLossReason(reason)))
      case _ =>
    }
}
