package org.pytorch;

/** What the suite needs of this class of the AAR, which pytorch_java_only lacks. */
public class LitePyTorchAndroid {
  public static native void setNumThreads(int numThreads);
}
