plugins {
    id("com.android.application")
    kotlin("plugin.compose") version "2.2.0"
}

android {
    namespace = "inputs"
    compileSdk = 35
    defaultConfig {
        applicationId = "demo.inputs"
        minSdk = 31
        targetSdk = 35
    }
}

dependencies {
    implementation(platform("androidx.compose:compose-bom:2025.02.00"))
    implementation("androidx.compose.material3:material3")
    implementation("androidx.activity:activity-compose:1.9.2")
    implementation("androidx.camera:camera-camera2:1.4.2")
    implementation("androidx.camera:camera-lifecycle:1.4.2")
    implementation("androidx.camera:camera-view:1.4.2")
    implementation("com.facebook.soloader:soloader:0.10.5")
    implementation("org.pytorch:pytorch_android_lite:2.1.0")
    implementation("org.pytorch:pytorch_android_torchvision_lite:2.1.0")
}
