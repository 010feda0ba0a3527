package com.example.photos

import android.graphics.BitmapFactory
import androidx.test.ext.junit.runners.AndroidJUnit4
import androidx.test.platform.app.InstrumentationRegistry
import org.junit.Assert.assertEquals
import org.junit.Test
import org.junit.runner.RunWith

@RunWith(AndroidJUnit4::class)
class ClassifierTest {
    @Test
    fun seesASunset() {
        val instrumentation = InstrumentationRegistry.getInstrumentation()
        val photo = instrumentation.context.assets.open("sunset.jpg").use(BitmapFactory::decodeStream)
        assertEquals("sunset", Classifier(instrumentation.targetContext).label(photo))
    }
}
