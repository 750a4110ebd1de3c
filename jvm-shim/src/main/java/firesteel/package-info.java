/**
 * This is Firesteel's root package. The public API is in {@code firesteel.ml}, and {@code
 * firesteel.Doctor} checks a cluster. The other classes here tell what this jar is and where it can
 * run, and use nothing else of ours.
 */
package firesteel;
