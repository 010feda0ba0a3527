package pyjvm.camera;

import android.hardware.camera2.CameraCaptureSession;
import android.hardware.camera2.CameraDevice;
import android.hardware.camera2.CaptureRequest;
import android.hardware.camera2.TotalCaptureResult;
import android.hardware.camera2.impl.CameraMetadataNative;
import android.hardware.camera2.params.InputConfiguration;
import android.hardware.camera2.params.OutputConfiguration;
import android.hardware.camera2.params.SessionConfiguration;
import android.os.Handler;
import android.os.Looper;
import android.view.Surface;
import java.util.List;
import java.util.concurrent.Executor;
import pyjvm.shadows.Unsupported;

/** An open camera. Robolectric's own throws every request away. */
final class Device extends CameraDevice {
  final Camera camera;
  final Lens lens;
  private final Executor executor;
  private final StateCallback callback;
  private Session session;
  private boolean isClosed;

  Device(Camera camera, Lens lens, Executor executor, StateCallback callback) {
    this.camera = camera;
    this.lens = lens;
    this.executor = executor;
    this.callback = callback;
  }

  /** Throughout camera2, no handler stands for that of the calling thread. */
  static Executor executorOf(Handler handler) {
    if (handler == null && Looper.myLooper() == null) {
      throw new IllegalArgumentException(
          "No handler given, and current thread has no looper!\nPass the handler of a"
              + " HandlerThread, or call this on the main thread.");
    }
    return (handler == null ? new Handler(Looper.myLooper()) : handler)::post;
  }

  @Override
  public String getId() {
    return lens.id();
  }

  @Override
  public CaptureRequest.Builder createCaptureRequest(int template) {
    int noSession = CameraCaptureSession.SESSION_ID_NONE;
    return new CaptureRequest.Builder(new CameraMetadataNative(), false, noSession, getId(), null);
  }

  @Override
  public void createCaptureSession(SessionConfiguration configuration) {
    open(configuration.getExecutor(), configuration.getStateCallback());
  }

  @Override
  public void createCaptureSession(
      List<Surface> outputs, CameraCaptureSession.StateCallback states, Handler handler) {
    open(executorOf(handler), states);
  }

  @Override
  public void createCaptureSessionByOutputConfigurations(
      List<OutputConfiguration> outputs,
      CameraCaptureSession.StateCallback states,
      Handler handler) {
    open(executorOf(handler), states);
  }

  private synchronized void open(
      Executor statesExecutor, CameraCaptureSession.StateCallback states) {
    if (isClosed) {
      throw new IllegalStateException("CameraDevice was already closed");
    }
    closeSession();
    Session opened = new Session(this, statesExecutor, states);
    session = opened;
    camera.sessions.add(opened);
    statesExecutor.execute(() -> states.onConfigured(opened));
  }

  private void closeSession() {
    if (session != null) {
      session.close();
    }
  }

  @Override
  public synchronized void close() {
    if (!isClosed) {
      isClosed = true;
      closeSession();
      executor.execute(() -> callback.onClosed(this));
    }
  }

  @Override
  public void createReprocessableCaptureSession(
      InputConfiguration input,
      List<Surface> outputs,
      CameraCaptureSession.StateCallback states,
      Handler handler) {
    throw specialSession();
  }

  @Override
  public void createReprocessableCaptureSessionByConfigurations(
      InputConfiguration input,
      List<OutputConfiguration> outputs,
      CameraCaptureSession.StateCallback states,
      Handler handler) {
    throw specialSession();
  }

  @Override
  public void createConstrainedHighSpeedCaptureSession(
      List<Surface> outputs, CameraCaptureSession.StateCallback states, Handler handler) {
    throw specialSession();
  }

  @Override
  public void createCustomCaptureSession(
      InputConfiguration input,
      List<OutputConfiguration> outputs,
      int mode,
      CameraCaptureSession.StateCallback states,
      Handler handler) {
    throw specialSession();
  }

  @Override
  public CaptureRequest.Builder createReprocessCaptureRequest(TotalCaptureResult input) {
    throw specialSession();
  }

  private static RuntimeException specialSession() {
    return Unsupported.refuse(
        "A camera session for reprocessing or high speed", "Use an ordinary one.");
  }
}
