package org.pytorch;

import java.util.Map;

/** What device code needs of this class of the AAR, which pytorch_java_only lacks. */
public class LiteModuleLoader {
  public static native Module load(String modelPath);

  public static native Module load(String modelPath, Map<String, String> extraFiles, Device device);
}
