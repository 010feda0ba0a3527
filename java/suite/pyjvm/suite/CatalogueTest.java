package pyjvm.suite;

import java.io.IOException;
import java.io.InputStream;
import org.junit.Rule;
import org.junit.Test;
import pyjvm.golden.Golden;

/** Every asset against its golden. They are plain methods so that any runner can take the class. */
public class CatalogueTest {
  @Rule public final Models models = new Models();

  private void verify(String name) throws IOException {
    try (InputStream stored = AssetSource.open(name + ".golden");
        InputStream model = AssetSource.open(name + ".ptl")) {
      Golden golden = Golden.read(stored);
      golden.checkModel(model);
      golden.verify(models.load(name + ".ptl"));
    }
  }

  @Test
  public void androidApiModule() throws IOException {
    verify("android_api_module");
  }

  @Test
  public void mobilenetV2() throws IOException {
    verify("mobilenet_v2");
  }

  @Test
  public void activationOps() throws IOException {
    verify("activation_ops");
  }

  @Test
  public void blasLapackOps() throws IOException {
    verify("blas_lapack_ops");
  }

  @Test
  public void comparisonOps() throws IOException {
    verify("comparison_ops");
  }

  @Test
  public void convolutionOps() throws IOException {
    verify("convolution_ops");
  }

  @Test
  public void distanceFunctionOps() throws IOException {
    verify("distance_function_ops");
  }

  @Test
  public void dropoutOps() throws IOException {
    verify("dropout_ops");
  }

  @Test
  public void dynamicQuantOps() throws IOException {
    verify("dynamic_quant_ops");
  }

  @Test
  public void fusedQuantOps() throws IOException {
    verify("fused_quant_ops");
  }

  @Test
  public void generalQuantOps() throws IOException {
    verify("general_quant_ops");
  }

  @Test
  public void linearOps() throws IOException {
    verify("linear_ops");
  }

  @Test
  public void lossFunctionOps() throws IOException {
    verify("loss_function_ops");
  }

  @Test
  public void nnUtilsOps() throws IOException {
    verify("nn_utils_ops");
  }

  @Test
  public void normalizationOps() throws IOException {
    verify("normalization_ops");
  }

  @Test
  public void otherMathOps() throws IOException {
    verify("other_math_ops");
  }

  @Test
  public void paddingOps() throws IOException {
    verify("padding_ops");
  }

  @Test
  public void pointwiseOps() throws IOException {
    verify("pointwise_ops");
  }

  @Test
  public void poolingOps() throws IOException {
    verify("pooling_ops");
  }

  @Test
  public void recurrentOps() throws IOException {
    verify("recurrent_ops");
  }

  @Test
  public void reductionOps() throws IOException {
    verify("reduction_ops");
  }

  @Test
  public void samplingOps() throws IOException {
    verify("sampling_ops");
  }

  @Test
  public void shuffleOps() throws IOException {
    verify("shuffle_ops");
  }

  @Test
  public void sparseOps() throws IOException {
    verify("sparse_ops");
  }

  @Test
  public void spectralOps() throws IOException {
    verify("spectral_ops");
  }

  @Test
  public void staticQuantOps() throws IOException {
    verify("static_quant_ops");
  }

  @Test
  public void tensorCreationOps() throws IOException {
    verify("tensor_creation_ops");
  }

  @Test
  public void tensorGeneralOps() throws IOException {
    verify("tensor_general_ops");
  }

  @Test
  public void tensorIndexingOps() throws IOException {
    verify("tensor_indexing_ops");
  }

  @Test
  public void tensorTypingOps() throws IOException {
    verify("tensor_typing_ops");
  }

  @Test
  public void tensorViewOps() throws IOException {
    verify("tensor_view_ops");
  }

  @Test
  public void torchscriptBuiltinOps() throws IOException {
    verify("torchscript_builtin_ops");
  }

  @Test
  public void torchscriptCollectionOps() throws IOException {
    verify("torchscript_collection_ops");
  }

  @Test
  public void transformerOps() throws IOException {
    verify("transformer_ops");
  }

  @Test
  public void visionFunctionOps() throws IOException {
    verify("vision_function_ops");
  }
}
