<manifest xmlns:android="http://schemas.android.com/apk/res/android">
    <uses-permission android:name="android.permission.CAMERA" />
    <uses-permission android:name="android.permission.RECORD_AUDIO" />
    <uses-permission android:name="android.permission.ACTIVITY_RECOGNITION" />
    <queries>
        <intent><action android:name="android.media.action.IMAGE_CAPTURE" /></intent>
        <intent><action android:name="android.intent.action.PICK" /><data android:mimeType="image/*" /></intent>
    </queries>
    <application android:theme="@android:style/Theme.Material.Light.NoActionBar">
        <activity android:name=".Asking" />
        <activity android:name=".Composed" />
        <activity android:name=".Filming" />
        <activity android:name=".Listening" />
        <service android:name=".Sensing" />
        <provider
            android:name="androidx.core.content.FileProvider"
            android:authorities="demo.inputs.files"
            android:grantUriPermissions="true">
            <meta-data android:name="android.support.FILE_PROVIDER_PATHS" android:resource="@xml/paths" />
        </provider>
    </application>
</manifest>
