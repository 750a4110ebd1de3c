package firesteel;

import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.net.URLConnection;

/** Reads the files inside this jar. It is not public API. */
public final class Resources {
  private Resources() {}

  /**
   * Opens {@code firesteel/name}, or returns null if there is none. A stream from {@code
   * getResourceAsStream} would end as soon as another class loader of the same jar is closed.
   */
  public static InputStream open(String name) throws IOException {
    URL url = Resources.class.getResource(name);
    if (url == null) {
      return null;
    }
    URLConnection connection = url.openConnection();
    connection.setUseCaches(false);
    return connection.getInputStream();
  }
}
