package org.pytorch;

public class LiteAssetTest extends AssetChecks {
  @Override
  protected Module loadModel(String assetName) {
    return LiteModuleLoader.load(System.getProperty("pyjvm.assets") + "/" + assetName);
  }
}
