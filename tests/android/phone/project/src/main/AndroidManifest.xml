<manifest xmlns:android="http://schemas.android.com/apk/res/android">
    <uses-permission android:name="android.permission.CAMERA" />
    <uses-permission android:name="android.permission.RECORD_AUDIO" />
    <!-- <application android:largeHeap="true" /> -->
    <application>
        <activity android:name=".Main" />
    </application>
</manifest>
